package usage

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"cistern/internal/tenant"
	"cistern/snapshot/record"
	"cistern/snapshot/store/delay"
	"cistern/snapshot/store/storetest"
)

const environments = 1000

// busyMonth has many environments live and end over 29 days, each leaving a kilobyte of data.
func busyMonth(tb testing.TB) *world {
	w, random := newWorld(tb), rand.New(rand.NewPCG(1, 2))
	for i := range environments {
		w.pass(29 * 24 * time.Hour / environments)
		m, noise := w.open(), make([]byte, 500)
		for j := range noise {
			noise[j] = byte(random.Uint32())
		}
		w.request(m, fmt.Sprintf("SET k:%d %x", i, noise), "GET k:0", "HGETALL h", "ZCARD z", "LLEN l")
		m.Served(time.Duration(random.ExpFloat64()*float64(30*time.Millisecond))+1, 1000, 1000)
		m.Invoked(30*time.Millisecond, 512, false)
		w.stop(m)
	}
	return w
}

func TestViewTakesFewRequestsHoweverManyEnvironmentsLived(t *testing.T) {
	w := busyMonth(t)
	wantCounts(t, &w.view("month").Totals, storeRequests(w.store.Counts()))
	wantCounts(t, &w.view("month").Totals, map[Counter]int64{ColdStarts: environments, Writes: environments, Reads: 4 * environments})
	for _, span := range []string{"hour", "day", "week", "month", "year"} {
		counted := storetest.Record(w.faulty)
		m := w.openOn(counted, Options{})
		_, err := m.Report(t.Context(), tenant.Trusted, span)
		must(t, err)
		cold := counted.Reset()
		_, err = m.Report(t.Context(), tenant.Trusted, span)
		must(t, err)
		t.Logf("%s: %d requests and %d bytes when cold", span, cold.Requests(), cold.BytesRead)
		if cold.Requests() > 16 || cold.Puts > 0 || counted.Counts().Requests() != 1 {
			t.Errorf("%s: %+v cold, and %+v warm", span, cold, counted.Counts())
		}
	}
}

// BenchmarkMonthView times a cold process's report on that month, with S3 Standard's simulated delays.
func BenchmarkMonthView(b *testing.B) {
	w := busyMonth(b)
	counted := storetest.Record(&faultyStore{Store: delay.Wrap(w.faulty, delay.Standard)})
	for b.Loop() {
		m := w.openOn(counted, Options{})
		_, err := m.Report(b.Context(), tenant.Trusted, "month")
		must(b, err)
		m.Close()
	}
	b.ReportMetric(float64(counted.Counts().Requests())/float64(b.N), "requests/op")
}

func TestHistoryIsKeptThirteenMonthsAndNoLonger(t *testing.T) {
	w := newWorld(t)
	m := w.open()
	const days = 500
	for range 2 * days {
		w.pass(12 * time.Hour)
		w.request(m, "INCR n", "GET n")
		must(t, m.Flush(t.Context()))
	}
	thirteenMonths := w.now().UTC().AddDate(0, -13, 0).Format(time.DateOnly)
	wantCounts(t, &w.view(thirteenMonths).Totals, map[Counter]int64{Writes: 2, Reads: 2})
	wantCounts(t, &w.view("week").Totals, map[Counter]int64{Writes: 14, Reads: 14})
	wantCounts(t, &w.view("hour").Totals, map[Counter]int64{Writes: 1, Reads: 1})

	b := &tenant.Batch{Auth: tenant.Trusted, Procedure: ledgerLengths}
	must(t, m.Do(t.Context(), b))
	if b.Value != "2 18 401 2" {
		t.Errorf("the ledger holds %s minutes, hours, days and receipts", b.Value)
	}
	metrics, err := m.Metrics(t.Context(), tenant.Trusted)
	must(t, err)
	wantCounts(t, &metrics.totals, map[Counter]int64{Writes: 2 * days, Reads: 2 * days})
}

var ledgerLengths = tenant.Define("test.lengths", func(s *tenant.Scope, _ string) (string, error) {
	e := s.DB.Lookup(record.System, ledgerKey)
	return fmt.Sprint(e.Tree(0).Len(), e.Tree(1).Len(), e.Tree(2).Len(), e.Tree(3).Len()), nil
})

func TestCountsStayInTheirMinuteAndSizeHoldsBetweenFlushes(t *testing.T) {
	w := newWorld(t)
	m := w.open()
	w.request(m, "SET a 1", "SET b 2", "GET a")
	w.pass(10 * time.Minute) // frozen
	w.request(m, "GET a")
	w.pass(20 * time.Minute)
	w.request(m, "DEL a")
	w.pass(5 * time.Minute)
	series := w.view("hour").Series
	wantCounts(t, &series[59-25], map[Counter]int64{S3Gets: 1})
	for back, want := range map[int][3]int64{36: {0, 0, 0}, 35: {2, 1, 2}, 30: {0, 0, 2}, 25: {0, 1, 2}, 6: {0, 0, 2}, 5: {1, 0, 1}, 0: {0, 0, 1}} {
		if b := series[59-back]; [3]int64{b.Counts[Writes], b.Counts[Reads], b.Keys} != want {
			t.Errorf("%d minutes ago: %d writes, %d reads, %d keys; want %v", back, b.Counts[Writes], b.Counts[Reads], b.Keys, want)
		}
	}
}

func TestLateFlushLeavesEarlierSizesAlone(t *testing.T) {
	w := newWorld(t)
	m := w.open()
	w.request(m, "SET a 1", "SET b 2")
	w.pass(time.Minute)
	w.request(m, "GET a")
	w.request(m, "GET a") // after the flush, so this waits in the frozen process
	w.pass(20 * 24 * time.Hour)
	before := w.view("2027-03-01..2027-03-20")
	w.request(m, "FLUSHALL")
	w.stop(m)
	after := w.view("2027-03-01..2027-03-20")
	if before.Totals.Keys != 2 || after.Totals.Size != before.Totals.Size || after.Series[0].Size != before.Series[0].Size {
		t.Errorf("the past held %+v, and now holds %+v", before.Totals.Size, after.Totals.Size)
	}
	w.pass(48 * time.Hour)
	if size := w.view("2027-03-21").Totals.Size; size.Keys != 0 {
		t.Errorf("the day of the FLUSHALL ended with %+v", size)
	}
}

func TestBillFollowsWhatWasCounted(t *testing.T) {
	now := worldStart
	p, err := ParsePeriod("2027-02", now)
	must(t, err)
	day := Bucket{Minute: p.from, Size: Size{StoredBytes: 10 << 30, DataBytes: 40 << 30}}
	day.Counts = [counters]int64{Reads: 9e6, Writes: 1e6, S3Gets: 9e6, S3Puts: 1e6, Invocations: 10e6, ArmMBMillis: 10e6 * 30 * 512}
	r := &Report{StepSeconds: 86400}
	r.fill(p, &extract{Stored: []Bucket{day}}, nil, now)
	r.price(now.AddDate(-1, 0, 0), now)
	months := 28 * 24 / 730.0
	aws, upstash := 9*0.40+5+10*0.20+150_000*0.0000133334+10*months*0.023, 20+40*months*0.25
	if math.Abs(r.Cost.AWS.Total-aws) > 1e-9 || math.Abs(r.Cost.Upstash.Total-upstash) > 1e-9 || r.Cost.OnLambda != nil {
		t.Errorf("got %+v, want %v and %v", r.Cost, aws, upstash)
	}
}

func TestPeriods(t *testing.T) {
	for text, want := range map[string]string{
		"hour":                   "03-01 11:01 03-01 12:01",
		"Day":                    "02-28 13:00 03-01 13:00",
		"month":                  "01-31 00:00 03-02 00:00",
		"2027-02":                "02-01 00:00 03-01 00:00",
		"2027-03":                "03-01 00:00 03-02 00:00",
		"2027-02-27..2027-02-28": "02-27 00:00 03-01 00:00",
		"2026-12..9999-12":       "12-01 00:00 03-02 00:00",
		"2027-02-30":             "use hour",
		"01/02/2027":             "use hour",
		"2027-02..2027-01":       "ends before",
		"2027-04":                "not begun",
		"2026-01":                "400 days",
	} {
		p, err := ParsePeriod(text, worldStart)
		got := timeOf(p.from).Format("01-02 15:04 ") + timeOf(p.to).Format("01-02 15:04")
		if errors.Is(err, ErrBadRange) {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestQuantilesAreWithinAnEighth(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, median := range []float64{40, 900, 20e3, 5e6} {
		var h Histogram
		all := make([]int64, 10_000)
		for i := range all {
			all[i] = int64(median * math.Exp(0.6*random.NormFloat64()))
			h[binOf(all[i])]++
		}
		slices.Sort(all)
		for _, share := range []float64{0.5, 0.9, 0.99} {
			got, want := float64(h.Quantile(share).Microseconds()), float64(all[int(share*float64(len(all)))])
			if math.Abs(got-want) > want/8 {
				t.Errorf("quantile %v is %v, want %v", share, got, want)
			}
		}
	}
}

func TestBucketSurvivesStorageAndDamageIsNamed(t *testing.T) {
	b := &Bucket{Minute: 7, Commands: map[string]int64{"get": 3}, Hot: map[string]int64{"\xff": 1}, Size: Size{1, 2, 3}}
	b.Counts[Reads], b.Counts[counters-1], b.Latency[9] = 3, 1<<50, 4
	text := encode(codeBucket, b)
	if got, err := decodeStored(text); err != nil || !reflect.DeepEqual(got, b) {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range len(text) {
		if _, err := decodeStored(text[:n]); !errors.Is(err, record.ErrCorrupt) {
			t.Errorf("%d bytes gave %v", n, err)
		}
	}
}

func TestCSVAndPrometheusParse(t *testing.T) {
	w := newWorld(t)
	m := w.open()
	w.request(m, "SET =1+1 @SUM(A1)", "GET =1+1", "OBJECT ENCODING =1+1")
	m.Served(3*time.Millisecond, 1, 1)
	w.stop(m)

	var out bytes.Buffer
	must(t, w.view("hour").WriteCSV(&out))
	if strings.ContainsAny(out.String(), "=@") {
		t.Error("a key reached the CSV")
	}
	rows, err := csv.NewReader(&out).ReadAll()
	must(t, err)
	if got := fmt.Sprint(len(rows), rows[0][:5], rows[60][:5]); got != "61 [tenant time commands reads writes] [acme 2027-03-01T12:00:00Z 3 2 1]" {
		t.Error(got)
	}

	metrics, err := w.open().Metrics(t.Context(), tenant.Trusted)
	must(t, err)
	must(t, WritePrometheus(&out, metrics))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(&out)
	must(t, err)
	latency := families["cistern_latency_seconds"].Metric[0].Histogram
	if len(families["cistern_commands_total"].Metric) != 3 || families["cistern_reads_total"].Metric[0].Counter.GetValue() != 2 ||
		families["cistern_keys"].Metric[0].Gauge.GetValue() != 1 || latency.GetSampleSum() != 0.003 {
		t.Error(families)
	}
	for _, bucket := range latency.Bucket {
		if (bucket.GetCumulativeCount() == 1) != (bucket.GetUpperBound() >= 0.003) {
			t.Error(bucket)
		}
	}
}
