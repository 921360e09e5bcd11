package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
)

var errNotLeader = errors.New("this replica does not hold the Lease, and writes nothing")

type leaseRecord = resourcelock.LeaderElectionRecord

// lease ends a leader's work before another can begin.
//
// Left to itself, client-go's elector leads on for a whole renew deadline after it has
// seen another holder, or has woken from a pause, and for as long again while it tries to release.
type lease struct {
	resourcelock.Interface
	duration time.Duration
	// term ends, with the reason, when the Lease has been held and is lost.
	term   context.Context
	depose context.CancelCauseFunc

	mu      sync.Mutex
	expires time.Time
	expiry  *time.Timer
	// othersAt is when the Lease was last seen in another's name. It is zero once that one has let go.
	othersAt time.Time

	failing   atomic.Bool
	lingering sync.WaitGroup
}

// takeoverTime is enough for a new leader to give each rollout a turn.
const takeoverTime = 2 * time.Minute

func (l *lease) Interrupted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.othersAt) < takeoverTime
}

func (l *lease) Failing() bool { return l.failing.Load() }

func (l *lease) Linger() (done func()) {
	l.lingering.Add(1)
	return l.lingering.Done
}

// note takes the result of a request. One that was cancelled says nothing of the API server.
func (l *lease) note(err error) {
	if !errors.Is(err, context.Canceled) {
		l.failing.Store(err != nil && !apierrors.IsConflict(err))
	}
}

func openLease(ctx context.Context, kube cli.Kube, config *rest.Config, flags *Flags) (*lease, error) {
	kube.Namespace = flags.leaseNamespace
	namespace, err := kube.NamespaceOr("")
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = flags.leaseDuration / 3 // one lost request must not cost the Lease
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	lock := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: flags.leaseName}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}
	// A replica that can never lead would look like a healthy standby.
	_, _, err = lock.Get(ctx)
	if apierrors.IsNotFound(err) {
		err = lock.Create(ctx, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 1})
	}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot use the Lease %s: %w; see --lease-namespace and --lease-name", lock.Describe(), err)
	}
	return newLease(lock, flags.leaseDuration), nil
}

func newLease(lock resourcelock.Interface, duration time.Duration) *lease {
	l := &lease{Interface: lock, duration: duration}
	l.term, l.depose = context.WithCancelCause(context.Background())
	return l
}

// retryPeriod is the time between renewals, and the margin by which a leader stops before a standby may start.
func (l *lease) retryPeriod() time.Duration { return l.duration * 2 / 15 }

func (l *lease) configure(options *manager.Options) {
	options.LeaderElection, options.LeaderElectionReleaseOnCancel = true, true
	options.LeaderElectionResourceLockInterface, options.LeaderElectionID = l, l.Describe()
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &l.duration, new(l.duration*2/3), new(l.retryPeriod())
}

func (l *lease) Get(ctx context.Context) (*leaseRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err != nil {
		l.note(err)
	}
	if err != nil || record.HolderIdentity == l.Identity() {
		return record, raw, err
	}
	if l.note(nil); l.held() {
		l.depose(fmt.Errorf("lost the Lease %s to %q", l.Describe(), record.HolderIdentity))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.othersAt = time.Now(); record.HolderIdentity == "" {
		l.othersAt = time.Time{}
	}
	return record, raw, nil
}

func (l *lease) Create(ctx context.Context, record leaseRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record leaseRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lease) write(ctx context.Context, record leaseRecord, send func(context.Context, leaseRecord) error) error {
	// The elector releases on its way out even when it has just read that the Lease is a successor's.
	if l.term.Err() != nil || record.HolderIdentity != l.Identity() && !l.held() {
		return errNotLeader
	}
	// A standby's wait starts when it sees the write, which is no earlier than this.
	sent := time.Now()
	err := send(ctx, record)
	if l.note(err); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.expires = time.Time{}
	if record.HolderIdentity == l.Identity() {
		l.expires = sent.Add(l.duration - l.retryPeriod())
		l.expiry = time.AfterFunc(time.Until(l.expires), func() {
			l.depose(fmt.Errorf("lost the Lease %s: it could not be renewed in time", l.Describe()))
		})
	}
	return nil
}

func (l *lease) held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term.Err() == nil && time.Now().Before(l.expires)
}

// fence lets writes through only while the Lease is held. It reads the clock
// for each, since after a pause a worker may run before the timer does.
func (l *lease) fence(next http.RoundTripper) http.RoundTripper {
	return fenced{lease: l, next: next}
}

type fenced struct {
	lease *lease
	next  http.RoundTripper
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || f.lease.held() {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errNotLeader
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (f fenced) WrappedRoundTripper() http.RoundTripper { return f.next }
