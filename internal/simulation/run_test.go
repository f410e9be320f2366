package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

// scenario is the shape of one run.
type scenario struct {
	slots, callers, batches int // processes at a time, most goroutines in one, and batches from each of those
	faults                  faults
	tuning                  snapshot.Tuning
	resident                bool
	leases                  bool // it is mostly about expiry
	calm                    bool // no restarts, long pauses, short deadlines or upkeep
}

func scenarioOf(r *rand.Rand) scenario {
	sometimes := func(p float64) float64 { return float64(r.IntN(2)) * p * r.Float64() }
	s := scenario{
		slots: 1 + r.IntN(12), callers: 1 + r.IntN(3), resident: r.IntN(4) == 0, leases: r.IntN(8) == 0,
		faults: faults{sometimes(0.1), sometimes(0.03), sometimes(0.2), sometimes(0.08), sometimes(0.04), sometimes(0.01)},
		tuning: snapshot.Tuning{
			TailBytes: 40 << r.IntN(5), BlockBytes: 100 << r.IntN(3), StepBytes: 100 << r.IntN(4), PageItems: 2 + r.IntN(6),
		},
	}
	s.batches = 1 + 120/(s.slots*(s.callers+1))
	return s
}

// run is one seed's world.
type run struct {
	*network
	scenario
	codec snapshot.Codec

	// Under the network's lock.
	history    []porcupine.Operation
	notApplied []string // the items of pushes that were refused
	violations []string
	errors     int
	opened     []*process
}

func (w *run) violation(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
}

// process is one life of a slot.
type process struct {
	*tenant.Tenant
	link *link
	// alone means that it has one caller. Only then does it do upkeep, whose steps would race with another caller at one instant.
	alone  bool
	skewed bool // too far to be allowed to write
}

func (w *run) open(name string, r *rand.Rand) *process {
	p := &process{link: &link{network: w.network, process: name}}
	skew := time.Duration(r.Int64N(int64(8*time.Second))) - 4*time.Second
	if p.skewed = !w.calm && r.IntN(40) == 0; p.skewed {
		skew *= 100_000
	}
	t, err := tenant.Open(p.link, "sim", tenant.Options{
		Seed: r.Uint64() | 1, Now: func() time.Time { return time.Now().Add(skew) }, Tuning: w.tuning,
		Resident: w.resident && r.IntN(2) == 0, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		panic(err)
	}
	p.Tenant = t
	w.mu.Lock()
	defer w.mu.Unlock()
	w.opened = append(w.opened, p)
	return p
}

// simulate must be called in a synctest bubble.
func simulate(seed uint64, shape func(*rand.Rand) scenario, traced bool) *run {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &run{scenario: shape(r), codec: snapshot.Codec(r.IntN(2))}
	w.network = &network{seed: seed, traced: traced, store: store.Remote(store.NewMemory()), start: time.Now(), ending: make(chan struct{})}
	w.withSoundProcess("first", func(p *process) error { return p.Create(context.Background(), snapshot.Settings{Codec: w.codec}) })
	w.setFaults(w.scenario.faults)
	var slots sync.WaitGroup
	for slot := range w.slots {
		r := rand.New(rand.NewPCG(seed, uint64(slot)+1))
		slots.Go(func() { w.runSlot(slot, r) })
	}
	slots.Wait()
	// Nothing may land once the final state has been read.
	w.setFaults(faults{})
	slices.SortFunc(w.opened, func(a, b *process) int { return strings.Compare(a.link.process, b.link.process) })
	for _, p := range w.opened {
		synctest.Wait() // or a round that is due at this instant would race with the closing
		p.Close()
	}
	close(w.ending)
	w.late.Wait()
	w.withSoundProcess("last", w.verify)
	slices.Sort(w.trace)
	return w
}

func (w *run) setFaults(f faults) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.network.faults = f
}

func (w *run) withSoundProcess(name string, f func(*process) error) {
	calm := w.calm
	w.calm = true
	p := w.open(name, rand.New(rand.NewPCG(w.seed, uint64(len(name))<<32)))
	w.calm = calm
	defer p.Close()
	if err := f(p); err != nil {
		w.violation("the %s process: %v", name, err)
	}
}

// runSlot runs one process after another, until their callers have sent all their batches.
func (w *run) runSlot(slot int, r *rand.Rand) {
	for life, left := 0, w.batches; left > 0; life++ {
		name, share := fmt.Sprintf("p%d.%d", slot, life), left
		if !w.calm && r.IntN(2) == 0 {
			share = 1 + r.IntN(left)
		}
		p := w.open(name, r)
		var callers sync.WaitGroup
		sent := make([]int, 1+r.IntN(w.callers))
		p.alone = len(sent) == 1
		for caller := range sent {
			r := rand.New(rand.NewPCG(r.Uint64(), 0))
			callers.Go(func() {
				for ; sent[caller] < share && !p.link.isDead(); sent[caller]++ {
					w.act(p, fmt.Sprintf("%s.%d.%d", name, caller, sent[caller]), r)
				}
			})
		}
		callers.Wait()
		left -= max(sent[0], 1)
	}
}

// act is a caller's next move.
func (w *run) act(p *process, id string, r *rand.Rand) {
	think, limit := time.Duration(1+r.IntN(30e6)), 10*time.Second
	if !w.calm {
		if r.IntN(10) == 0 {
			think = time.Duration(math.Pow(10, 8+3.2*r.Float64()))
		}
		// A caller that waits for an hour stands for one whose timers froze with it.
		limit = []time.Duration{400 * time.Millisecond, limit, limit, time.Hour, time.Hour}[r.IntN(5)] + time.Duration(r.IntN(1e6))
	}
	time.Sleep(think)
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var err error
	switch x, upkeep := r.IntN(100), p.alone && !w.calm; {
	case x < 7 && upkeep:
		_, err = p.Maintain(ctx)
	case x < 10 && upkeep:
		err = p.Checkpoint(ctx, fmt.Sprint("c", r.IntN(3)), 0)
	case x < 11 && upkeep:
		err = p.DeleteCheckpoint(ctx, fmt.Sprint("c", r.IntN(3)))
	default:
		err = w.send(ctx, p, id, r)
	}
	w.note("%s is answered: %v", id, err == nil)
	if err != nil && !errors.Is(err, tenant.ErrTryAgain) && !errors.Is(err, tenant.ErrUnknown) && !errors.Is(err, tenant.ErrRefused) &&
		(!p.skewed || !strings.Contains(err.Error(), "clock")) {
		w.violation("%s: %v", id, err)
	}
}

func (w *run) draw(id string, r *rand.Rand) (input, []string) {
	list, register := fmt.Sprint("list", r.IntN(2)), fmt.Sprint("register", r.IntN(2))
	x := r.IntN(20)
	if w.leases {
		x = []int{15, 19, 19, 19}[x%4]
	}
	switch {
	case x < 9:
		return input{push, list, id}, []string{"RPUSH", list, id}
	case x < 12:
		return input{readList, list, ""}, []string{"LRANGE", list, "0", "-1"}
	case x < 15:
		return input{claim, register, id}, []string{"SET", register, id, "NX"}
	case x < 16:
		return input{lease, register, leasePrefix + id}, []string{"SET", register, leasePrefix + id, "PX", fmt.Sprint(1 + r.IntN(5000))}
	case x < 18:
		return input{release, register, ""}, []string{"GETDEL", register}
	}
	return input{read, register, ""}, []string{"GET", register}
}

func text(r engine.Reply) string {
	if r.Kind == engine.KindInt {
		return fmt.Sprint(r.Int)
	}
	s := r.Str
	for _, item := range r.Items {
		s += item.Str + " "
	}
	return s
}

// send runs a batch and records it. One with an Idempotency-Key is sent again, as a client would.
func (w *run) send(ctx context.Context, p *process, id string, r *rand.Rand) error {
	b := &tenant.Batch{Auth: tenant.Trusted}
	var inputs []input
	for i := range 1 + r.IntN(5)/4 {
		in, command := w.draw(fmt.Sprint(id, "/", i), r)
		inputs, b.Commands = append(inputs, in), append(b.Commands, command)
	}
	if r.IntN(8) == 0 {
		b.IdempotencyKey = id
	}
	called := time.Since(w.start)
	err := p.Do(ctx, b)
	unknown := errors.Is(err, tenant.ErrUnknown)
	if b.IdempotencyKey != "" && !w.calm {
		time.Sleep(time.Duration(1 + r.IntN(1e6)))
		succeeded := err == nil
		err = p.Do(context.Background(), b)
		unknown = err != nil && (unknown || succeeded || errors.Is(err, tenant.ErrUnknown))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.errors++
	}
	for i, in := range inputs {
		op := porcupine.Operation{Input: in, Call: int64(called), Return: int64(time.Since(w.start))}
		switch {
		case err == nil:
			op.Output = output{reply: text(b.Replies[i])}
		case unknown && in.verb != read && in.verb != readList:
			op.Output, op.Return = output{unknown: true}, math.MaxInt64
		default:
			w.notApplied = append(w.notApplied, in.value)
			continue
		}
		w.history = append(w.history, op)
	}
	return err
}

// verify compares the final data, and each checkpoint's, with the history.
func (w *run) verify(p *process) error {
	ctx := context.Background()
	lists := func(t *tenant.Tenant) ([]string, error) {
		b := &tenant.Batch{Auth: tenant.Trusted}
		b.Commands = [][]string{{"LRANGE", "list0", "0", "-1"}, {"LRANGE", "list1", "0", "-1"}}
		if err := t.Do(ctx, b); err != nil {
			return nil, err
		}
		return []string{text(b.Replies[0]), text(b.Replies[1])}, nil
	}
	if _, err := p.Maintain(ctx); err != nil {
		return err
	}
	final, err := lists(p.Tenant)
	if err != nil {
		return err
	}
	w.countItems(strings.Fields(final[0] + final[1]))
	for i, list := range final {
		now := int64(time.Since(w.start))
		w.history = append(w.history, porcupine.Operation{
			Input: input{readList, fmt.Sprint("list", i), ""}, Output: output{reply: list}, Call: now, Return: now + 1,
		})
	}
	head, _ := p.Cached()
	for _, pin := range head.Pins {
		view, err := p.At(ctx, pin.Name)
		if err != nil {
			return err
		}
		pinned, err := lists(view)
		view.Close()
		if err != nil || !strings.HasPrefix(final[0], pinned[0]) || !strings.HasPrefix(final[1], pinned[1]) {
			return fmt.Errorf("checkpoint %s holds %q: %w", pin.Name, pinned, err)
		}
	}
	report, err := p.Check(ctx)
	if len(report.Damaged) > 0 {
		return fmt.Errorf("damage: %v", report.Damaged)
	}
	return err
}

// countItems checks how often each push was applied, and drops from the history the unknown ones that were not.
func (w *run) countItems(items []string) {
	times := map[string]int{}
	for _, item := range items {
		if times[item]++; times[item] == 2 {
			w.violation("%s was applied twice", item)
		}
	}
	for _, item := range w.notApplied {
		if times[item] > 0 {
			w.violation("%s was refused, yet applied", item)
		}
	}
	w.history = slices.DeleteFunc(w.history, func(op porcupine.Operation) bool {
		in := op.Input.(input)
		if in.verb != push || times[in.value] > 0 {
			return false
		}
		if !op.Output.(output).unknown {
			w.violation("%s was acknowledged, yet lost", in.value)
		}
		return true
	})
}
