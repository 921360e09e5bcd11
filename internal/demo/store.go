package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/tsdb"
	"k8s.io/apimachinery/pkg/util/wait"
)

// store is Prometheus's own database and query engine, in a temporary folder.
type store struct {
	dir    string
	db     *tsdb.DB
	engine *promql.Engine
	client *http.Client
}

func openStore() (*store, error) {
	dir, err := os.MkdirTemp("", "gavel-demo-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for the metrics: %w", err)
	}
	options := tsdb.DefaultOptions()
	options.WALSegmentSize = -1 // Nothing needs to survive a crash.
	db, err := tsdb.Open(dir, nil, nil, options, nil)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the metrics database: %w", err), os.RemoveAll(dir))
	}
	engine := promql.NewEngine(promql.EngineOpts{
		MaxSamples: 50_000_000, Timeout: time.Minute, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
	})
	return &store{dir: dir, db: db, engine: engine, client: &http.Client{Transport: &http.Transport{}}}, nil
}

func (s *store) Close() error {
	s.client.CloseIdleConnections()
	return errors.Join(s.engine.Close(), s.db.Close(), os.RemoveAll(s.dir))
}

// await returns when a query has a result.
func (s *store) await(ctx context.Context, promQL string) error {
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		query, err := s.engine.NewInstantQuery(ctx, s.db, nil, promQL, time.Now())
		if err != nil {
			return false, err
		}
		defer query.Close()
		result, err := query.Exec(ctx).Vector()
		return len(result) > 0, err
	})
	return cmp.Or(context.Cause(ctx), err)
}

// scrapeEvery scrapes a target until the context ends or a scrape fails.
func (s *store) scrapeEvery(ctx context.Context, url string, interval time.Duration) error {
	err := wait.PollUntilContextCancel(ctx, interval, true, func(ctx context.Context) (bool, error) {
		return false, s.scrape(ctx, url, time.Now())
	})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("scraping %s: %w", url, err)
}

func (s *store) scrape(ctx context.Context, url string, at time.Time) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return s.append(ctx, text, at)
}

// append stores all of a scrape's samples, or none.
func (s *store) append(ctx context.Context, text []byte, at time.Time) error {
	parser := textparse.NewPromParser(text, labels.NewSymbolTable(), false)
	appender := s.db.Appender(ctx)
	for {
		entry, err := parser.Next()
		if errors.Is(err, io.EOF) {
			return appender.Commit()
		}
		if err == nil && entry == textparse.EntrySeries {
			var series labels.Labels
			parser.Labels(&series)
			_, _, value := parser.Series()
			_, err = appender.Append(0, series, at.UnixMilli(), value)
		}
		if err != nil {
			return errors.Join(err, appender.Rollback())
		}
	}
}
