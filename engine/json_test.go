package engine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cistern/engine/document"
)

// TestJSONCases runs testdata/json.txt. The Redis that the other families are
// compared with has no JSON module, so the replies come from RedisJSON's
// documentation and tests.
func TestJSONCases(t *testing.T) {
	text, err := os.ReadFile("testdata/json.txt")
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	for line := range strings.Lines(string(text)) {
		if command, want, found := strings.Cut(strings.TrimSpace(line), " => "); found {
			args := strings.Fields(command)
			for i := range args {
				args[i] = strings.ReplaceAll(args[i], "␣", " ")
			}
			r.says(want, args...)
			r.chill()
		}
	}
}

func TestJSONInRESP3(t *testing.T) {
	r := newRig(t)
	r.do("JSON.SET", "k", "$", `{"a":1,"b":1.5,"c":"x"}`)
	r.do("JSON.SET", "other", "$", `{"n":3}`)
	for want, args := range map[string][]string{
		"(2 2.5 nil)":               {"JSON.NUMINCRBY", "k", "$.*", "1"},
		"((integer number string))": {"JSON.TYPE", "k", "$.*"},
		"(3)":                       {"JSON.NUMMULTBY", "other", ".n", "1"},
		"()":                        {"JSON.NUMINCRBY", "k", ".nope", "1"},
		"(nil)":                     {"JSON.TYPE", "missing"},
	} {
		if got := shown(r.run(&Batch{Commands: [][]string{args}, RESP3: true})); got != want {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}

func largeJSON(users int) string {
	members := make([]string, users)
	for i := range members {
		members[i] = fmt.Sprintf(`"u%d":{"name":"user %d","visits":%d,"tags":["a","b"]}`, i, i, i)
	}
	return `{"users":{` + strings.Join(members, ",") + `},"log":[0` + strings.Repeat(",0", users) + "]}"
}

func TestLargeJSONCostsWhatItTouches(t *testing.T) {
	r, text := newRig(t), largeJSON(50_000)
	r.do("JSON.SET", "k", "$", text)
	r.do("RESTORE", "copy", "0", r.say("DUMP", "k"))
	r.do("COPY", "copy", "k", "REPLACE")
	if r.chill(); r.say("JSON.GET", "k") != text {
		t.Fatal("the document changed")
	}
	for _, tc := range [][]string{
		{"[778]", "JSON.NUMINCRBY", "k", "$.users.u777.visits", "1"},
		{"OK", "JSON.SET", "k", "$.users.new", "{}"},
		{"OK", "JSON.MERGE", "k", "$", `{"users":{"u5":{"name":null}}}`},
		{"1", "JSON.DEL", "k", "$.users.u9"},
		{"(50000)", "JSON.OBJLEN", "k", "$.users"},
		{"(50002)", "JSON.ARRAPPEND", "k", "$.log", "1"},
		{"(50003)", "JSON.ARRINSERT", "k", "$.log", "20000", "2"},
		{"(2)", "JSON.ARRPOP", "k", "$.log", "20000"},
		{`[{"visits":5,"tags":["a","b"]}]`, "JSON.GET", "k", "$.users.u5"},
		{"OK", "JSON.SET", "k", "$", "1"},
	} {
		r.chill()
		if r.says(tc[0], tc[1:]...); r.loads > 12 || len(r.db.Log()) > 20<<10 {
			t.Errorf("%q loaded %d records and logged %d bytes of a document of %d", tc[1:], r.loads, len(r.db.Log()), len(text))
		}
	}
}

func TestJSONLimits(t *testing.T) {
	r := newRig(t)
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	r.says("OK", "JSON.SET", "k", "$", nested(document.MaxDepth))
	r.says("ERR recursion limit exceeded…", "JSON.SET", "k", "$", nested(document.MaxDepth+1))
	r.says("ERR recursion limit exceeded…", "JSON.ARRAPPEND", "k", "$", nested(document.MaxDepth))
	r.says("ERR invalid JSON…", "JSON.SET", "k", "$", nested(1e6))
	r.says("ERR invalid JSON: not UTF-8", "JSON.SET", "k", "$", "\"\xff\"")
	r.says("ERR JSON has more than the limit…", "JSON.SET", "k", "$", "[0"+strings.Repeat(",0", document.MaxValues)+"]")
	r.says("ERR JSON path is longer…", "JSON.GET", "k", strings.Repeat(".a", document.MaxPath))
	r.says("ERR JSON path error…", "JSON.GET", "k", "$[?"+strings.Repeat("(", 1e4))
	r.says("ERR reply is larger…", "EVAL", "return redis.call('JSON.GET', 'k', 'INDENT', (' '):rep(1e6))", "0")
	for _, args := range [][]string{
		{"JSON.GET", "k", "$" + strings.Repeat("..*", 10)},
		{"JSON.GET", "k", "$" + strings.Repeat("[0,0]", 100)},
		{"JSON.GET", "k", "$" + strings.Repeat("..[?($", 10) + strings.Repeat(")]", 10)},
		{"JSON.ARRAPPEND", "k", "$..*", `"` + strings.Repeat("x", 4<<20) + `"`},
	} {
		if n := allocatedBy(func() { r.says("ERR the command reaches more than the limit…", args...) }); n > 512<<20 {
			t.Errorf("%.50q allocated %d bytes", args, n)
		}
	}
	r.says(nested(document.MaxDepth), "JSON.GET", "k")
}

func TestRestoreNamesTheLimitOnJSON(t *testing.T) {
	r, half := newRig(t), "[0"+strings.Repeat(",0", document.MaxValues/2)+"]"
	r.do("JSON.SET", "k", "$", "[]")
	r.do("JSON.ARRAPPEND", "k", "$", half, half)
	r.says("ERR JSON has more than the limit…", "RESTORE", "copy", "0", r.say("DUMP", "k"))
}

func BenchmarkJSON(b *testing.B) {
	for _, users := range []int{5, 50_000} {
		r := newRig(b)
		r.do("JSON.SET", "k", "$", largeJSON(users))
		for _, args := range [][]string{{"JSON.GET", "k", "$.users.u3.name"}, {"JSON.NUMINCRBY", "k", "$.users.u3.visits", "1"}} {
			b.Run(fmt.Sprint(args[0], "/", users), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if r.do(args...); len(r.db.Log()) > 1<<20 {
						r.db.DropLog(len(r.db.Log()), true)
					}
				}
			})
		}
	}
}
