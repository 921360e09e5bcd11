package loop

import (
	"hash/maphash"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// A controller holds many rollouts, and nearly all of them are between ticks.
// There a rollout keeps only what the stored Experiment lacks.

var digestSeed = maphash.MakeSeed()

// resting is what work keeps between ticks in place of the Experiment, the judge and, once the status is stored, that and the rules.
type resting struct {
	uid types.UID
	// storedDigest is that of the stored checkpoint, or zero for none.
	storedDigest uint64
	// ahead says that the status in memory has not been stored.
	ahead bool
	// packed is the judge's checkpoint, when the stored one is behind.
	packed []byte
}

func digest(c *v1alpha1.Checkpoint) uint64 {
	if c == nil {
		return 0
	}
	return maphash.String(digestSeed, c.Plan) ^ maphash.Bytes(digestSeed, c.Judge) + uint64(c.Version)
}

func (w *work) rest() (err error) {
	stored, run := w.experiment.Status.Run, w.status.Run
	w.uid, w.storedDigest = w.experiment.UID, digest(w.stored)
	w.ahead = !w.savedInTick || run == nil || stored == nil || !run.ReadUpTo.Equal(stored.ReadUpTo)
	if !w.ahead {
		w.status, w.packed = v1alpha1.ExperimentStatus{}, nil
		w.rules, w.source, w.generation = nil, nil, -1
	} else if w.judge != nil {
		w.packed, err = w.judge.MarshalBinary()
	}
	w.experiment, w.stored, w.status.Checkpoint, w.judge = nil, nil, nil, nil
	return err
}

// wake takes up the work again, unless the stored status is no longer the one that it last saw or wrote.
func (w *work) wake(e *v1alpha1.Experiment) bool {
	if e.UID != w.uid || e.Status.Checkpoint == nil || digest(e.Status.Checkpoint) != w.storedDigest {
		return false
	}
	if !w.ahead {
		e.Status.DeepCopyInto(&w.status)
	}
	w.experiment, w.stored, w.savedInTick = e, e.Status.Checkpoint, false
	return true
}

// packedJudge is the latest evidence, for work whose judge is not unpacked.
func (w *work) packedJudge() []byte {
	if w.packed != nil || w.stored == nil {
		return w.packed
	}
	return w.stored.Judge
}
