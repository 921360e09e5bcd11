package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/files/samples"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
	"github.com/gavel-judge/gavel/internal/serve/kayenta"
	"github.com/gavel-judge/gavel/judge"
)

const maxKayentaMiB = 256

type judgeFlags struct {
	question  samples.Question
	selection samples.Selection
	decimal   string
	kayenta   bool
}

func newJudge(g *globals) *cobra.Command {
	var j judgeFlags
	cmd := &cobra.Command{
		Use:   "judge FILE | BASELINE CANARY",
		Short: "Compare two sets of samples from a load test, a benchmark or a spreadsheet",
		Long: `Judge compares two versions' samples, such as a load test's latencies or an offline
evaluation's scores, and gives the effect, its interval and a verdict. FILE is CSV or
JSON, with a column for each version or one that names the version; "-" is standard input.
With two files, each holds one version's run, and the first is the baseline.

It knows the output of k6, JMeter, Locust, vegeta, hey, oha, ab, ghz, hyperfine, go test,
pytest-benchmark, JMH and Google Benchmark, Grafana's CSV and Prometheus's range queries.

With --kayenta, FILE is Kayenta's remote-judge request, and the output is its judge result.`,
		Example: `  gavel judge examples/samples/load-test.csv --better lower --relative 10%
  gavel judge examples/samples/evaluation.jsonl --better higher --absolute 5% --baseline v1
  gavel judge examples/samples/evaluation.jsonl --better higher --absolute 5% --baseline v1 --id-column item
  gavel judge baseline.jtl canary.jtl --better lower --absolute 20ms
  gavel judge --kayenta examples/samples/kayenta-request.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && j.kayenta {
				return errors.New("--kayenta takes one file, which holds both versions")
			}
			return cli.ArgsBetween(1, 2)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return j.run(cmd, g, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&j.question.Better, "better", "", "which way is better: lower or higher")
	flags.StringVar(&j.question.Relative, "relative", "", "tolerance as a share of the baseline's value, such as 10%")
	flags.StringVar(&j.question.Absolute, "absolute", "",
		"tolerance in the file's unit or its own, such as 20 or 20ms; for a rate in points, such as 2%")
	flags.StringVar(&j.question.Statistic, "statistic", samples.Auto, "what to compare: auto, shift, mean, rate, or a percentile such as p99")
	flags.StringVar(&j.question.Confidence, "confidence", "95%", "confidence of the two-sided interval")
	flags.StringVar(&j.selection.Baseline, "baseline", "", "the baseline's column, or its name in the version column")
	flags.StringVar(&j.selection.Canary, "canary", "", "the canary's column, or its name in the version column")
	flags.StringVar(&j.selection.VersionColumn, "version-column", "", "column that names each row's version")
	flags.StringVar(&j.selection.ValueColumn, "value-column", "", "column that holds the values")
	flags.StringArrayVar(&j.selection.Where, "where", nil, "keep only the rows with column=value; may be repeated")
	flags.BoolVar(&j.selection.Paired, "paired", false,
		"compare item by item: the versions were scored on the same items, in the same order")
	flags.StringArrayVar(&j.selection.IDColumns, "id-column", nil,
		"compare item by item, matching the rows by this column; may be repeated")
	flags.StringVar(&j.decimal, "decimal", "", "decimal mark, where the numbers leave it open: point or comma")
	flags.BoolVar(&j.question.IgnoreMissing, "ignore-missing", false,
		"judge by the values that are there, however many are missing or failed")
	flags.BoolVar(&j.kayenta, "kayenta", false, "judge a Kayenta remote-judge request by Kayenta's rules")
	return cmd
}

func (j *judgeFlags) check(cmd *cobra.Command) (err error) {
	if j.kayenta {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && flag.Name != "kayenta" {
				err = fmt.Errorf("--%s does not go with --kayenta, which takes its options from the request", flag.Name)
			}
		})
		return err
	}
	mark, known := map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}[strings.ToLower(j.decimal)]
	if j.selection.Decimal = mark; !known {
		return errors.New("--decimal: use point or comma")
	}
	return j.question.Check()
}

func (j *judgeFlags) run(cmd *cobra.Command, g *globals, paths []string) error {
	if err := j.check(cmd); err != nil {
		return err
	}
	if len(paths) == 2 && paths[0] == "-" && paths[1] == "-" {
		return errTwoInputs
	}
	var files []samples.File
	for _, path := range paths {
		file, err := textfile.Open(path, cmd.InOrStdin())
		if err != nil {
			return err
		}
		defer file.Close()
		if j.kayenta {
			return judgeKayenta(cmd, file)
		}
		files = append(files, samples.File{Name: file.Name, Reader: file})
	}
	data, err := j.read(files)
	if err != nil {
		return err
	}
	result, err := samples.Compare(data, j.question)
	if err != nil {
		return err
	}
	text := strings.Join(append([]string{result.Message}, result.Notes...), "\n") + "\n"
	if err := g.output.Print(cmd.OutOrStdout(), result, text); err != nil {
		return err
	}
	return map[judge.Outcome]error{judge.Fail: cli.Rejected, judge.Undecided: cli.Undecided}[result.Outcome]
}

func (j *judgeFlags) read(files []samples.File) (*samples.Data, error) {
	if len(files) == 2 {
		return samples.ReadPair(files[0], files[1], j.selection)
	}
	data, err := samples.Read(files[0], j.selection)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0].Name, err)
	}
	return data, nil
}

func judgeKayenta(cmd *cobra.Command, file *textfile.File) error {
	text, err := textfile.ReadAll(file, maxKayentaMiB)
	var request *kayenta.Request
	var result *kayenta.Result
	if err == nil {
		request, err = kayenta.Parse(text)
	}
	if err == nil {
		result, err = request.Judge(cmd.Context())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	for _, warning := range request.Warnings() {
		remark(cmd, file.Name+": "+warning)
	}
	if err := cli.WriteJSON(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	return map[kayenta.Label]error{kayenta.Fail: cli.Rejected, kayenta.Marginal: cli.Undecided}[result.Score.Label]
}
