package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"cistern/engine/lua"
	"cistern/snapshot/record"
)

// The replies of scripts are compared with Redis's in internal/conformance. These tests are of what Redis lacks.

// say runs a command, which may fail, and shows its reply.
func (r *rig) say(args ...string) string { return shown(r.try(0, args...)) }

func shown(r Reply) string {
	switch {
	case r.Kind <= KindNilArray:
		return "nil"
	case r.Kind <= KindBool:
		return strconv.FormatInt(r.Int, 10)
	case r.Kind < KindArray:
		return r.Str
	}
	items := make([]string, len(r.Items))
	for i, item := range r.Items {
		items[i] = shown(item)
	}
	return "(" + strings.Join(items, " ") + ")"
}

// says checks a command's reply. A want that ends in "…" is a prefix.
func (r *rig) says(want string, args ...string) {
	r.Helper()
	prefix, open := strings.CutSuffix(want, "…")
	if got := r.say(args...); got != want && (!open || !strings.HasPrefix(got, prefix)) {
		r.Errorf("%.200q\n got %.300s\nwant %s", args, got, want)
	}
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Package lua tests each way to run away. Here a few must be stopped at the real budgets, and undone.
func TestRunawayScriptsAreUndone(t *testing.T) {
	for _, tc := range []struct {
		script string
		want   Reply
	}{
		{"while true do pcall(function() while true do end end) end", errScriptSteps},
		{"pcall(string.rep, 'x', 2^30)", errScriptMemory},
		{"local t = {} while true do t[#t + 1] = {} end", errScriptMemory},
		{"local v = ('x'):rep(1000) for i = 1, 1e9 do redis.pcall('SET', i, v) end", errScriptMemory},
		{"for i = 1, 5000 do redis.call('SADD', 'set', i) end while true do redis.call('SINTERCARD', 2, 'set', 'set') end", errScriptSteps},
		{"local s, t = ('x'):rep(1e7), {} for i = 1, 100 do t[i] = s end redis.call('RPUSH', 'l', unpack(t))", errScriptMemory},
		{"while true do redis.call('INCRBYFLOAT', 'f', '1e-4000') end", errScriptSteps},
		{"local t = {1} for i = 1, 60 do t = {t, t} end return t", errScriptMemory},
		{"local s, t = ('x'):rep(1e6), {} for i = 1, 1e4 do t[i] = s end return t", errScriptMemory},
		{"local t = {} t[1] = t return t", errReplyTooDeep},
	} {
		r := newRig(t)
		r.says(tc.want.Str, "EVAL", "redis.call('SET', 'written', 1) "+tc.script, "0")
		if len(r.db.Log()) != 0 {
			t.Errorf("%s left %d bytes of changes", tc.script, len(r.db.Log()))
		}
		r.says("1", "EVAL", "return 1", "0")
	}
}

// Each of these takes far longer than its arguments and its reply suggest. Unless
// it is charged for that, a script that repeats it runs for minutes or hours.
func TestSlowCommandsCostSteps(t *testing.T) {
	const script = `local function times(n, v) local t = {} for i = 1, n do t[i] = v end return unpack(t) end
		redis.pcall(%s) return os.clock() / 4e-9`
	r := newLogRig(t)
	r.do("SETRANGE", "sparse", "40000000", "x")
	r.do("SET", "short", strings.Repeat("\x00", maxInline))
	r.do("HSET", "hash", strings.Repeat("a", 30_000), "")
	r.do("JSON.SET", "json", "$", "[1]")
	r.do("EVAL", "for i = 1, 1000 do redis.call('SADD', 'set', i) redis.call('PFADD', 'counter', i) end", "0")
	for call, least := range map[string]int64{
		"'DIGEST', 'sparse'":                                           1e6,
		"'DELEX', 'sparse', 'IFDEQ', ('0'):rep(16)":                    1e6,
		"'MGET', 'sparse', 'sparse'":                                   1e6,
		"'LCS', 'missing', 'sparse'":                                   1e6,
		"'BITOP', 'AND', 'to', times(100, 'short')":                    1e6,
		"'BITPOS', 'short', 1":                                         1e4,
		"'BITCOUNT', 'short'":                                          1e4,
		"'SINTERCARD', 100, times(100, 'set')":                         1e6,
		"'ZINTERCARD', 100, times(100, 'set')":                         1e6,
		"'PFADD', 'counter', times(1000, 1)":                           2e5,
		"'INCREX', 'n', 'BYFLOAT', '1e4900', 'UBOUND', 1":              5e4,
		"'SCAN', 0, 'MATCH', ('?'):rep(1e5)":                           1e6,
		"'HSCAN', 'hash', 0, 'MATCH', '*?' .. ('b'):rep(6400) .. '*'":  1e6,
		"'JSON.GET', 'json', ('.a'):rep(3e4)":                          5e5,
		"'JSON.GET', 'json', 'NEWLINE', ('x'):rep(4e7)":                2e7,
		"'JSON.ARRINDEX', 'json', '$', '[' .. ('1,'):rep(1e5) .. '1]'": 4e5,
	} {
		if steps := r.do("EVAL", fmt.Sprintf(script, call), "0").Int; steps < least {
			t.Errorf("%s cost %d steps, want at least %d", call, steps, least)
		}
	}
}

func TestBatchBoundsItsScripts(t *testing.T) {
	r := newRig(t)
	// Reading a long string as a number is charged for more steps than it takes time.
	endless := []string{"EVAL", "local s = ('x'):rep(1e6) while true do tonumber(s) end", "0"}
	r.Run(&Batch{Commands: append(slices.Repeat([][]string{endless}, 4), []string{"EVAL", "return 1", "0"}, []string{"INCR", "n"})}, &r.env, &r.out)
	want := Array(errScriptSteps, errScriptSteps, errBatchSteps, errBatchSteps, errBatchSteps, Int(1))
	if got := shown(Array(r.out.Replies...)); got != shown(want) {
		t.Errorf("got %s", got)
	}
	r.says("1", "EVAL", "return 1", "0")
}

func TestOrdinaryWorkFitsTheBudgets(t *testing.T) {
	r := newRig(t)
	r.says("100000", "EVAL", "for i = 1, 100000 do redis.call('HSET', 'h', 'field' .. i, i) end return redis.call('HLEN', 'h')", "0")
	r.says("5000050000", "EVAL", "local all, n = redis.call('HGETALL', 'h'), 0 for i = 2, #all, 2 do n = n + all[i] end return n", "0")
	r.says("2000000", "EVAL", "local s = '' for i = 1, 200000 do s = s .. '0123456789' end return #s", "0")
	r.says("30000", "EVAL", "local t = {} for i = 1, 30000 do t[i] = {id = i, name = 'n' .. i} end return #cjson.decode(cjson.encode(t))", "0")
	r.says("ERR reply is larger…", "EVAL", "return redis.call('HRANDFIELD', 'h', -5e6)", "0")
	r.says("ERR script is longer than the limit…", "EVAL", strings.Repeat(" ", lua.MaxSource+1), "0")
}

type brokenBase struct{ record.Base }

var errStore = errors.New("the store is down")

func (brokenBase) Load(chain []record.Record, a record.Addr) []record.Record {
	if a.Key == "unreadable" {
		panic(record.Failure{Err: errStore})
	}
	return chain
}

func TestScriptsCannotCatchAStoreFailure(t *testing.T) {
	const get = "function() return redis.pcall('GET', 'unreadable') end"
	for _, catcher := range []string{"pcall(%s)", "xpcall(%s, type)", "xpcall(error, %s)", "coroutine.resume(coroutine.create(%s))", "load(%s)"} {
		r := newRig(t)
		r.Engine = New(record.NewDB(brokenBase{}))
		func() {
			defer func() {
				if p, _ := recover().(record.Failure); !errors.Is(p.Err, errStore) {
					t.Errorf("%s: the failure was lost: %v", catcher, r.out.Replies)
				}
			}()
			r.say("EVAL", "return "+fmt.Sprintf(catcher, get), "0")
		}()
		r.says("(nil x)", "EVAL", "return {pcall(error, 'x', 0)}", "0")
	}
}

func TestScriptsLeaveNoState(t *testing.T) {
	const probe = "return {cjson.encode(1.23456), redis.call('ZSCORE', 'z', 'm'), tostring({}), #KEYS, math.random(1e9)}"
	run := func() string {
		r := newRig(t)
		r.do("ZADD", "z", "1", "m")
		return r.say("EVAL", probe, "0")
	}
	want, other := run(), newRig(t)
	other.do("EVAL", "cjson.encode_number_precision(2) redis.setresp(3) math.randomseed(1) KEYS[9] = {} ", "1", "k")
	if got := run(); got != want {
		t.Errorf("after another tenant's script %s became %s", want, got)
	}
	other.env.Rand = rand.New(rand.NewPCG(7, 7))
	if other.do("ZADD", "z", "1", "m"); other.say("EVAL", probe, "0") == want {
		t.Error("math.random ignores the batch's randomness")
	}
	other.do("FUNCTION", "LOAD", "#!lua name=l\nlocal n = 0 redis.register_function('count', function() n = n + 1 return n end)")
	other.says("1", "FCALL", "count", "0")
	other.says("1", "FCALL", "count", "0")
}

func TestTenantsRunOneScriptAtOnce(t *testing.T) {
	var tenants sync.WaitGroup
	for i := range 4 {
		tenants.Go(func() {
			r, id := newRig(t), strconv.Itoa(i)
			for n := 1; n <= 200; n++ {
				r.says(id+":"+strconv.Itoa(n), "EVAL", "local function f() return ARGV[1] .. ':' end return f() .. redis.call('INCR', 'n')", "0", id)
			}
		})
	}
	tenants.Wait()
}

func TestScriptsBelongToTheTenant(t *testing.T) {
	const script = "#!lua flags=allow-key-locking\nreturn redis.call('GET', KEYS[1])"
	r := newRig(t)
	r.do("SET", "k", "v")
	r.says("v", "EVAL", script, "1", "k")
	r.do("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('get', function(keys) return redis.call('GET', keys[1]) end)")
	newRig(t).says(errNoScript.Str, "EVALSHA", sha1Hex(script), "1", "k")
	for _, args := range [][]string{{"EVALSHA", sha1Hex(script), "1", "k"}, {"EVAL", script, "1", "k"}, {"FCALL", "get", "1", "k"}} {
		r.chill()
		r.Engine = New(r.db)
		r.Engine.Prefetch([]*Batch{{Commands: [][]string{args}}}, nil)
		if r.says("v", args...); r.fetches != 1 || len(r.db.Log()) != 0 {
			t.Errorf("cold %s took %d round trips and logged %d bytes", args[0], r.fetches, len(r.db.Log()))
		}
	}
}

func TestReadOnlyTokensStoreNoScript(t *testing.T) {
	const script = "return redis.pcall(ARGV[1], 'k')"
	r := newRig(t)
	r.do("SET", "k", "v")
	r.flush()
	r.env.ReadOnly = true
	r.says("v", "EVAL_RO", script, "0", "GET")
	r.says("v", "EVALSHA_RO", sha1Hex(script), "0", "GET")
	r.says("NOPERM…", "EVALSHA", sha1Hex(script), "0", "DEL")
	r.says("NOPERM…", "EVAL", script, "0", "KEYS")
	r.says("nil", "EVAL", "return redis.acl_check_cmd('DEL', 'k')", "0")
	r.says("2", "EVALSHA", r.say("SCRIPT", "LOAD", "return 2"), "0")
	r.says("NOPERM…", "SCRIPT", "FLUSH")
	r.says("NOPERM…", "FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() end)")
	for i := range 2 * maxEvaled {
		r.do("EVAL", "return "+strconv.Itoa(i), "0")
	}
	if len(r.db.Log()) != 0 || len(r.call.unstored.sources) > maxEvaled {
		t.Errorf("logged %d bytes and kept %d scripts", len(r.db.Log()), len(r.call.unstored.sources))
	}
	r.do("EVAL_RO", script, "0", "GET")
	r.env.ReadOnly = false
	r.says("(0)", "SCRIPT", "EXISTS", sha1Hex(script))
}

func TestEvalStoresBoundedScripts(t *testing.T) {
	r := newRig(t)
	r.do("EVAL", "return 'loaded'", "0")
	loaded := r.say("SCRIPT", "LOAD", "return 'loaded'")
	for i := range maxEvaled + 1 {
		r.do("EVAL", "return "+strconv.Itoa(i), "0")
	}
	r.says("(1 0 1)", "SCRIPT", "EXISTS", loaded, sha1Hex("return 0"), sha1Hex("return 1"))
	for i := range 24 {
		r.do("EVAL", "return "+strconv.Itoa(i)+strings.Repeat(" ", lua.MaxSource-10), "0")
	}
	if used := r.db.Totals().Used(); used > maxEvaledBytes+4096 || compiled.bytes > maxCompiledBytes {
		t.Errorf("%d bytes stored, %d compiled", used, compiled.bytes)
	}
	if r.do("SCRIPT", "FLUSH"); r.db.Totals().Used() != 0 {
		t.Errorf("%d bytes outlive SCRIPT FLUSH", r.db.Totals().Used())
	}
}

func TestScriptsAtTheQuota(t *testing.T) {
	r := newLogRig(t)
	r.do("SET", "big", strings.Repeat("x", 1000))
	r.env.Quota = 1500
	r.says(errOOM.Str, "EVAL", "redis.call('SET', 'a', 1) redis.pcall('SET', 'b', ('x'):rep(1000))", "0")
	r.says("0", "EXISTS", "a")
	r.env.Quota = 500
	r.says("1000", "EVAL", "return redis.call('STRLEN', 'big')", "0")
	r.says("OOM…", "SCRIPT", "LOAD", "return 1")
	r.says(errOOM.Str, "EVAL", "#!lua\nreturn 1", "0")
	r.says("1", "EVAL", "#!lua flags=allow-oom\nreturn redis.call('DEL', 'big')", "0")
}

func TestScriptsReadMoreThanTheirCallerCan(t *testing.T) {
	r := newRig(t)
	r.do("SET", "big", strings.Repeat("x", 100_000))
	if got := r.run(&Batch{Commands: [][]string{{"EVAL", "return #redis.call('GET', 'big')", "0"}}, MaxReply: 100}); got.Int != 100_000 {
		t.Errorf("got %v", got)
	}
}

// slidingWindow is a rate limiter of the usual kind.
const slidingWindow = `#!lua flags=allow-key-locking
local limit, now, window, cost = tonumber(ARGV[1]), ARGV[2], ARGV[3], tonumber(ARGV[4])
local current = redis.call("GET", KEYS[1]) or 0
local previous = math.floor((1 - now % window / window) * (redis.call("GET", KEYS[2]) or 0))
if previous + current >= limit then return {-1, limit} end
local count = redis.call("INCRBY", KEYS[1], cost)
if count == cost then redis.call("PEXPIRE", KEYS[1], 2 * window + 1000) end
return {limit - count - previous, limit}`

func BenchmarkScript(b *testing.B) {
	for name, script := range map[string]string{
		"empty":   "return 1",
		"limiter": slidingWindow,
		"loop":    "local n = 0 for i = 1, 1000 do n = n + i % 7 end return n",
		"codecs":  "return cjson.encode(cmsgpack.unpack(cmsgpack.pack({id = 1, name = 'job', opts = {attempts = 3, delay = 1000}})))",
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			batch := &Batch{Commands: [][]string{{"EVALSHA", r.say("SCRIPT", "LOAD", script), "2", "now", "before", "1000000000", "1800000000123", "60000", "1"}}}
			b.ReportAllocs()
			for b.Loop() {
				if r.run(batch); len(r.db.Log()) > 1<<20 {
					r.db.DropLog(len(r.db.Log()), true)
				}
			}
		})
	}
}
