package snapshot

import (
	"errors"
	"runtime"
	"time"

	"cistern/snapshot/record"
)

// Inspector reads all of one head's objects. Any goroutine may use it.
type Inspector struct {
	fetcher fetcher
	head    Head
	runs    []openRun
	tail    record.Stretch
	// renew gives each request its deadline.
	renew func() time.Time
}

// Inspector returns the inspector for the State's head.
func (s *State) Inspector(deadline func() time.Time) *Inspector {
	return &Inspector{s.fetcher, s.head, s.runs, s.DB.Stretch(0).Clone(), deadline}
}

// Report is the result of a check.
type Report struct {
	Objects int      `json:"objects"`
	Blocks  int      `json:"blocks"`
	Records int      `json:"records"`
	Bytes   int64    `json:"bytes"`
	Damaged []Damage `json:"damaged"`
	// Missing means that some of the damage is absent objects, which is none if the head has since changed.
	Missing bool `json:"-"`
}

// Damage is an object that cannot be read.
type Damage struct {
	Object  string `json:"object"`
	Problem string `json:"problem"`
}

// Check reads every object that the head and its pins reach, past any cache,
// and verifies checksums, order and the encoding of every value. Objects in
// sound, which it adds to, are taken as checked.
func (in *Inspector) Check(report *Report, sound map[ObjectID]bool) error {
	report.Damaged, report.Missing = []Damage{}, false
	note := func(id ObjectID, err error) error {
		if errors.Is(err, ErrGone) || errors.Is(err, record.ErrCorrupt) || errors.Is(err, ErrNewerFormat) {
			report.Damaged = append(report.Damaged, Damage{id.name(), err.Error()})
			report.Missing = report.Missing || errors.Is(err, ErrGone)
			return nil
		}
		sound[id] = err == nil
		return err
	}
	runs := in.head.Runs
	for _, p := range in.head.Pins {
		in.fetcher.deadline = in.renew()
		pinned, err := in.fetcher.manifest(p)
		if err := note(p.Manifest, err); err != nil {
			return err
		}
		runs = append(runs[:len(runs):len(runs)], pinned.Runs...)
	}
	seen := map[ObjectID]bool{}
	for _, r := range runs {
		for _, s := range r.Segments {
			if sound[s.ID] || seen[s.ID] {
				continue
			}
			seen[s.ID] = true
			if err := note(s.ID, in.checkSegment(s, report)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Inspector) checkSegment(s Segment, report *Report) (err error) {
	defer Catch(&err)
	in.fetcher.deadline = in.renew()
	h := newHandle(s)
	defer in.fetcher.release(h)
	refs := allBlocks(&in.fetcher, h)
	open := in.fetcher.frames(refs).opener()
	frame, err := in.fetcher.read(s.ID, s.FilterAt, s.IndexAt-s.FilterAt)
	check(err)
	filter, err := openFilter(h, frame)
	check(err)
	var last record.Addr
	records := 0
	for _, ref := range refs {
		b, fence := open(ref), ref.info().first
		if b.addr(0).Before(fence) || ref.i > 0 && !last.Before(fence) || ref.i == 0 && fence != s.First {
			return corrupt("block %d of %s is not where its index says", ref.i, s.ID.name())
		}
		for i := range b.orders {
			if r := b.record(i); !r.IsSound() || !filter.mayHold(fingerprint(r.Addr)) {
				return corrupt("block %d of %s holds a value that cannot be decoded or found", ref.i, s.ID.name())
			}
		}
		last, records = b.addr(len(b.orders)-1), records+len(b.orders)
	}
	report.Objects, report.Blocks = report.Objects+1, report.Blocks+len(refs)
	report.Records, report.Bytes = report.Records+records, report.Bytes+s.Size
	return nil
}

func allBlocks(f *fetcher, h *handle) []blockRef {
	refs := make([]blockRef, len(f.index(h)))
	for i := range refs {
		refs[i] = blockRef{h, i}
	}
	return refs
}

func (in *Inspector) handles() (handles []*handle) {
	for _, r := range in.runs {
		handles = append(handles, r.handles...)
	}
	return handles
}

// Hydrate fetches and decodes every block into the cache, as far as the budget keeps them.
func (in *Inspector) Hydrate() error {
	handles, workers := in.handles(), 32
	if in.fetcher.client.local {
		workers = runtime.GOMAXPROCS(0)
	}
	return inParallel(len(handles), workers, func(i int) (err error) {
		defer Catch(&err)
		f := in.fetcher
		f.deadline = in.renew()
		refs := allBlocks(&f, handles[i])
		open := f.frames(refs).opener()
		for _, ref := range refs {
			f.keepTable(ref, open(ref))
		}
		return nil
	})
}

// Trial is how a codec did on a sample of a tenant's blocks.
type Trial struct {
	Codec       Codec         `json:"codec"`
	RawBytes    int64         `json:"raw_bytes"`
	StoredBytes int64         `json:"stored_bytes"`
	Compress    time.Duration `json:"compress_ns"`
	Decompress  time.Duration `json:"decompress_ns"`
}

// trialBlocks is the size of the sample.
const trialBlocks = 48

// TryCodecs compresses blocks spread over the runs, and those that the tail would make, with each codec.
func (in *Inspector) TryCodecs() (trials []Trial, err error) {
	defer Catch(&err)
	in.fetcher.deadline = in.renew()
	samples := append(in.sampleRuns(), sampleTail(in.tail)...)
	for codec := range codecs {
		t := Trial{Codec: codec}
		_, err := openFrame(appendFrame(nil, make([]byte, 1024), codec, ObjectID{}), ObjectID{}) // set-up is not timed
		check(err)
		for _, raw := range samples {
			start := time.Now()
			frame := appendFrame(nil, raw, codec, ObjectID{})
			middle := time.Now()
			_, err := openFrame(frame, ObjectID{})
			check(err)
			t.Compress, t.Decompress = t.Compress+middle.Sub(start), t.Decompress+time.Since(middle)
			t.RawBytes, t.StoredBytes = t.RawBytes+int64(len(raw)), t.StoredBytes+int64(len(frame))
		}
		trials = append(trials, t)
	}
	return trials, nil
}

// sampleRuns returns the raw blocks at evenly spaced stored bytes.
func (in *Inspector) sampleRuns() (samples [][]byte) {
	stride := storedBytes(in.head.Runs)/trialBlocks + 1
	var picked []*handle
	var offsets []int64
	var offset int64
	for _, h := range in.handles() {
		for ; offset < h.size; offset += stride {
			picked, offsets = append(picked, h), append(offsets, offset)
		}
		offset -= h.size
	}
	in.fetcher.loadIndexes(picked)
	var refs []blockRef
	for i, h := range picked {
		ref := blockRef{handle: h}
		for index := in.fetcher.index(h); ref.i+1 < len(index) && index[ref.i+1].offset <= offsets[i]; {
			ref.i++
		}
		refs = append(refs, ref)
	}
	for ref, frame := range in.fetcher.frames(refs) {
		raw, err := openFrame(frame, ref.id)
		check(err)
		samples = append(samples, raw)
	}
	return samples
}

// sampleTail returns the first raw blocks that flushing a tail would write.
func sampleTail(tail record.Stretch) (samples [][]byte) {
	log := sourcesOf(tail)
	var b blockBuilder
	for chain := nextChain(nil, log); len(chain) > 0 && len(samples) < trialBlocks; {
		r, err := record.Fold(chain, new([]byte))
		check(err)
		b.add(&r)
		if chain = nextChain(chain[:0], log); len(chain) == 0 || b.size() > remoteTail {
			samples = append(samples, b.finish(nil))
		}
	}
	return samples
}
