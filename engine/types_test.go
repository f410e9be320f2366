package engine

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cistern/snapshot/record"
)

// newLogRig returns a rig with no base, which can list its keys but never be cold.
func newLogRig(t testing.TB) *rig {
	r := newRig(t)
	r.db = record.NewDB(nil)
	r.Engine = New(r.db)
	return r
}

// try runs a command that may fail, under a limit on its reply where 0 is the default.
func (r *rig) try(maxReply int, args ...string) Reply {
	r.Run(&Batch{Commands: [][]string{args}, MaxReply: maxReply}, &r.env, &r.out)
	r.db.Seal()
	if r.out.Refusal != "" {
		return Error(r.out.Refusal)
	}
	return r.out.Replies[0]
}

func (r *rig) line(command string) Reply { return r.do(strings.Fields(command)...) }

// texts lists the strings and integers in a reply.
func texts(r Reply) (all []string) {
	switch {
	case r.Kind == KindInt:
		return []string{strconv.FormatInt(r.Int, 10)}
	case r.Kind < KindArray:
		return []string{r.Str}
	}
	for _, item := range r.Items {
		all = append(all, texts(item)...)
	}
	return all
}

func (r *rig) expect(command, want string) {
	r.Helper()
	if got := strings.Join(texts(r.line(command)), " "); got != want {
		r.Errorf("%s gave %q, want %q", command, got, want)
	}
}

func TestOversizedRequestsAreRefusedInLittleMemory(t *testing.T) {
	r := newRig(t)
	r.line("SETBIT sparse 4294967295 1")
	r.line("SADD s a")
	r.line("HSET h a 1")
	r.do("SET", "wide", strings.Repeat("x", 60_000))
	r.do(strings.Fields("RPUSH l" + strings.Repeat(" e", 2000))...)
	for command, want := range map[string]string{
		"GET sparse":                                "reply is larger",
		"GETDEL sparse":                             "reply is larger",
		"GETRANGE sparse 0 -2":                      "reply is larger",
		"SET sparse 1 GET":                          "reply is larger",
		"MGET" + strings.Repeat(" wide", 1000):      "reply is larger",
		"SORT l ALPHA GET wid*":                     "reply is larger",
		"SRANDMEMBER s -9223372036854775807":        "reply is larger",
		"HRANDFIELD h -4000000000 WITHVALUES":       "reply is larger",
		"BITOP NOT out sparse":                      "result is larger",
		"SETBIT sparse 4294967296 1":                "bit offset is not an integer or out of range",
		"APPEND sparse x":                           "exceeds maximum allowed size",
		"LCS sparse wide":                           "transient memory",
		"INCRBYFLOAT sparse 1":                      "not a valid float",
		"KEYS " + strings.Repeat("?", MaxPattern+1): "pattern is longer",
		"GET " + strings.Repeat("k", MaxKey+1):      "key is longer",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		reply := r.try(1<<20, strings.Fields(command)...)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; reply.Kind != KindError || !strings.Contains(reply.Str, want) || used > 2<<20 {
			t.Errorf("%.40s gave %.80q after allocating %d bytes", command, reply.Str, used)
		}
	}
	r.expect("STRLEN sparse", "536870912")
}

func TestSparseBitmapStaysSmall(t *testing.T) {
	r := newRig(t)
	r.line("SETBIT a 4294967295 1")
	r.line("SETBIT a 2000000000 1")
	r.line("SETBIT b 2000000000 1")
	r.expect("BITOP XOR c a b", "536870912")
	r.expect("BITCOUNT a", "2")
	r.expect("BITPOS a 1", "2000000000")
	r.expect("BITPOS c 1", "4294967295")
	r.expect("BITPOS a 0 2000000000 -1 BIT", "2000000001")
	r.do("RESTORE", "d", "0", r.line("DUMP a").Str)
	r.expect("BITFIELD_RO d GET u8 4294967288", "1")
	if used, logged := r.db.Totals().Used(), len(r.db.Log()); used > 8<<10 || logged > 8<<10 {
		t.Errorf("%d bytes stored and %d logged", used, logged)
	}
}

func TestSamplesAreFairAndDistinct(t *testing.T) {
	const n, rounds = 40, 2000
	r := newRig(t)
	r.db.PageItems = 8
	var members []string
	for i := range n {
		members = append(members, player(i))
		r.do("HSET", "h", player(i), "v")
		r.do("SADD", "s", player(i))
	}
	for command, size := range map[string]int{
		"SRANDMEMBER s": 1, "SRANDMEMBER s 4": 4, "SRANDMEMBER s 30": 30, "SRANDMEMBER s -50": 50,
		"HRANDFIELD h 4": 4, "SPOP s": 1, "SPOP s 10": 10,
	} {
		seen := map[string]int{}
		for range rounds {
			picked := texts(r.line(command))
			for _, member := range picked {
				seen[member]++
			}
			distinct := len(slices.Compact(slices.Sorted(slices.Values(picked))))
			if len(picked) != size || size <= n && distinct != size {
				t.Fatalf("%s gave %v", command, picked)
			}
			if strings.HasPrefix(command, "SPOP") && r.do(append([]string{"SADD", "s"}, picked...)...).Int != int64(size) {
				t.Fatalf("%s did not remove %v", command, picked)
			}
		}
		expected, chiSquare := float64(rounds*size)/n, 0.0
		for _, member := range members {
			off := float64(seen[member]) - expected
			chiSquare += off * off / expected
		}
		if chiSquare > 80 || len(seen) != n { // 80 is past the 99.98th percentile for 39 degrees of freedom
			t.Errorf("%s: chi-square %.0f over %d members", command, chiSquare, len(seen))
		}
	}
}

func TestScansMeetWhateverLasts(t *testing.T) {
	for scan, changes := range map[string][2]string{
		"SCAN @":             {"SET # 1", "DEL #"},
		"HSCAN h @ NOVALUES": {"HSET h # 1", "HDEL h #"},
		"SSCAN s @":          {"SADD s #", "SREM s #"},
	} {
		const n = 3000
		r := newLogRig(t)
		r.db.PageItems = 16
		change := func(which, i int) { r.line(strings.Replace(changes[which], "#", player(i), 1)) }
		for i := range n {
			change(0, i)
		}
		seen, calls := map[string]bool{}, 0
		for cursor := ""; cursor != "0"; calls++ {
			page := texts(r.line(strings.Replace(scan, "@", "0"+cursor, 1)))
			cursor = page[0]
			for _, name := range page[1:] {
				seen[name] = true
			}
			for range 20 { // every tenth one stays
				change(1, r.env.Rand.IntN(n/10)*10+1+r.env.Rand.IntN(9))
			}
			change(0, n+calls)
			r.db.ForgetAll()
		}
		for i := 0; i < n; i += 10 {
			if !seen[player(i)] || calls < 20 {
				t.Fatalf("%s: in %d calls, met %s: %v", scan, calls, player(i), seen[player(i)])
			}
		}
	}
}

func TestKeyspaceCommandsHideWhatExpired(t *testing.T) {
	r := newLogRig(t)
	for i := range 200 {
		r.do("SET", player(i), "1", "PX", "100")
	}
	r.line("HSETEX gone PX 100 FIELDS 1 a 1")
	r.line("HSETEX stays PX 100 FIELDS 1 a 1")
	r.line("HSET stays b 2")
	r.env.Now += 100
	r.expect("DBSIZE", "202")
	r.env.Now += 3_600_000
	r.expect("SCAN 0 WITHTYPE COUNT 1000", "0 stays hash")
	r.expect("DBSIZE", "1")
	r.expect("KEYS *", "stays")
	for range 20 {
		r.expect("RANDOMKEY", "stays")
	}
	r.expect("HGETALL stays", "b 2")
}

func TestRandomKeyReachesEveryKey(t *testing.T) {
	r := newLogRig(t)
	const n = 100
	for i := range n {
		r.do("SET", player(i), "1")
	}
	seen := map[string]bool{}
	for range 30 * n {
		seen[r.do("RANDOMKEY").Str] = true
	}
	if len(seen) != n {
		t.Errorf("met %d keys of %d", len(seen), n)
	}
}

func TestFieldsExpireOneByOne(t *testing.T) {
	const n = 5000
	r := newRig(t)
	for i := range n {
		r.do("HSETEX", "h", "PX", strconv.Itoa(1+i*7919%n), "FIELDS", "1", player(i), "v")
	}
	r.line("RENAME h moved")
	r.do("RESTORE", "restored", "0", r.line("DUMP moved").Str)
	start := r.env.Now
	for _, elapsed := range []int{1, 2, 100, 4000, n, n + 1} {
		r.env.Now = start + int64(elapsed)
		r.chill()
		r.expect("HLEN moved", strconv.Itoa(n+1-elapsed))
		r.expect("HLEN restored", strconv.Itoa(n+1-elapsed))
	}
	if totals := r.db.Totals(); totals.Keys != 0 || totals.Used() != 0 {
		t.Errorf("left behind: %+v", totals)
	}
}

func TestListCommandsWait(t *testing.T) {
	r := newRig(t)
	for command, want := range map[string]string{
		"BLPOP a b 0.25":            "[a b] 250ms",
		"BRPOP a 0":                 "[a] 0s",
		"BLMPOP 0.0001 2 a b RIGHT": "[a b] 1ms",
		"BLMOVE a b LEFT LEFT 2":    "[a] 2s",
		"BRPOPLPUSH a b 0":          "[a] 0s",
	} {
		args := strings.Fields(command)
		reply := r.run(&Batch{Commands: [][]string{args}, MayWait: true})
		if w := r.out.Wait; w == nil || fmt.Sprint(w.Keys, " ", w.Timeout) != want || !slices.Equal(w.Retry, args) || reply.Kind != KindNilArray {
			t.Errorf("%s: waits for %v with %v", command, w, reply)
		}
	}
}

func TestKeysAreFoundAmongArguments(t *testing.T) {
	for command, want := range map[string]string{
		"MSET a 1 b 2": "a b", "MSETEX 2 a 1 b 2 NX": "a b", "MSETEX 9 a 1": "", "BITOP OR d a": "d a", "BLPOP a b 0": "a b",
		"BLMPOP 0 2 a b LEFT": "a b", "SINTERCARD 1 a LIMIT 1": "a", "SORT a BY store STORE x STORE d": "a d", "MEMORY USAGE a": "a",
	} {
		args := strings.Fields(command)
		if cmd, _ := Resolve(args); strings.Join(cmd.KeysOf(args), " ") != want {
			t.Errorf("%s: %q", command, cmd.KeysOf(args))
		}
	}
}

// The slots are the examples of Redis's manual and its cluster specification.
func TestKeySlot(t *testing.T) {
	r := newRig(t)
	r.expect("CLUSTER KEYSLOT somekey", "11058")
	r.expect("CLUSTER KEYSLOT foo{hash_tag}", "2515")
	r.expect("CLUSTER KEYSLOT 123456789", "12739")
}

func TestNestedElementsCountTowardsTheLimit(t *testing.T) {
	r := newRig(t)
	const fields, reads = 5000, 500
	r.do(append([]string{"XADD", "s", "1-1"}, slices.Repeat([]string{"f", "v"}, fields)...)...)
	read := slices.Concat([]string{"XREAD", "STREAMS"}, slices.Repeat([]string{"s"}, reads), slices.Repeat([]string{"0"}, reads))
	if got, want := r.try(0, read...), errTooManyItems(MaxReplyItems); got.Str != want.Str {
		t.Errorf("%d elements gave a reply of %d: %s", 2*fields*reads, len(got.Items), got.Str)
	}
}
