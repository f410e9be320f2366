package jsonl

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"cistern/internal/transfer/piece"
	"cistern/internal/transfer/piece/piecetest"
)

const sample = `{"type":"cistern-export","version":1,"time":1800000000000,"keys":6}
{"key":"","type":"string","expires":4102444800000,"value":""}
{"key":{"base64":"/wA="},"type":"list","more":true,"items":["é\n",{"base64":"/g=="}]}
{"key":{"base64":"/wA="},"type":"list","items":["c"]}
{"key":"z","type":"zset","members":[{"name":"a","score":0.1},{"name":"b","score":"-inf"}]}
{"key":"h","type":"hash","fields":[{"name":"a","value":"1","expires":4102444800001},{"name":"b","value":""}]}
{"key":"x","type":"stream","stream":{"entries":[{"id":"1-1","fields":["a","b"]}],"state":{"last_id":"2-0","entries_added":2,"max_deleted_id":"2-0"},"groups":[{"name":"g","last_id":"1-1","entries_read":1}],"consumers":[{"group":"g","name":"c"}],"pending":[{"group":"g","consumer":"c","id":"1-1","delivered":5,"deliveries":2}]}}
{"key":"j","type":"json","value":"{\"a\":1.0}"}
{"type":"script","value":"return 1"}
{"type":"end","lines":8}
`

func read(text string) (*piecetest.Recorder, error) {
	got := new(piecetest.Recorder)
	return got, Read(strings.NewReader(text), got)
}

func write(t *testing.T, pieces []piece.Piece) string {
	var out bytes.Buffer
	w, err := NewWriter(&out, 1800000000000, 6)
	for i := 0; i < len(pieces) && err == nil; i++ {
		err = w.Put(&pieces[i])
	}
	if err != nil || w.Finish() != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRoundTrip(t *testing.T) {
	got, err := read(sample)
	if err != nil || got.Expected != 6 || got.ByKey()["\xff\x00"] != "list [é\n \xfe]list [c]" {
		t.Fatalf("%q, %v", got.ByKey(), err)
	}
	if again := write(t, got.Pieces); again != sample {
		t.Errorf("wrote\n%s", again)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, _ := read(sample)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	lines := strings.SplitAfter(sample, "\n")
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + sample,
		"UTF-16":          wide,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"blank lines":     strings.ReplaceAll(sample, "\n", " \n\n\t"),
		"no last newline": strings.TrimSpace(sample),
		"letter case":     strings.NewReplacer(`"key"`, `"Key"`, `"hash"`, `"HASH"`).Replace(sample),
		"no header":       strings.Join(lines[1:9], ""),
		"other notations": strings.NewReplacer(`0.1`, `"1e-1"`, `"value":"1"`, `"value":1`).Replace(sample),
	} {
		if got, err := read(text); err != nil || !maps.Equal(got.ByKey(), want.ByKey()) {
			t.Errorf("%s: %q, %v", name, got.ByKey(), err)
		}
	}
}

func TestEveryTruncationIsNoticed(t *testing.T) {
	for n := range len(sample) - 1 {
		if _, err := read(sample[:n]); err == nil {
			t.Fatalf("the first %d bytes passed for a whole export", n)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		`SET a b`:                              "line 3: not JSON at byte 1",
		`[1]`:                                  "line 3: each line must be one JSON object",
		`{"key":"a"`:                           "line 3: the line is cut short",
		"{\"key\":\"\xff\"}":                   "line 3: not JSON at byte 9: invalid UTF-8",
		`{"key":"a","value":"b"}`:              `line 3: "type" is missing`,
		`{"type":"string","value":"b"}`:        `line 3: "key" is missing`,
		`{"key":"a","type":"bloom"}`:           `line 3: unsupported type "bloom"`,
		`{"key":"a","type":"string"}`:          `line 3: "value" is missing`,
		`{"key":"a","ttl":5}`:                  `line 3: "ttl": unknown`,
		`{"key":{"base64":"!"}}`:               `line 3: "key": illegal base64`,
		`{"items":[null]}`:                     `line 3: "items/0": want a string`,
		`{"expires":"soon"}`:                   `line 3: "expires" holds the wrong kind`,
		`{"members":[{"score":"nan"}]}`:        `"nan" is not a score`,
		`{"type":"end","lines":7}`:             "line 3: the export had 7 lines",
		`{"type":"cistern-export"}`:            "line 3: the export has version 0",
		`{"key":"a","type":"set","value":"b"}`: `line 3: a set has "items", not "value"`,
		`{"key":"a","type":"zset","members":[{"name":"b"}]}`:                                      `line 3: "members/0": want "name" and "score"`,
		`{"key":"a","type":"hash","fields":[{"name":"b"}]}`:                                       `line 3: "fields/0": want "name" and "value"`,
		`{"key":"a","type":"string","value":"b","expires":1900000000}`:                            "must be a Unix time in milliseconds",
		`{"key":"a","type":"list","items":["b"],"more":true}`:                                     `stops at line 3, within key "a"`,
		`{"key":"a","type":"json","value":{"age":30}}`:                                            `want a string or {"base64"`,
		`{"key":"a","type":"string","value":"b","expires":1900000000000.0}`:                       `line 3: "expires" must be a whole number`,
		`{"key":"a","type":"stream","stream":{"entries":[{"id":"MAXLEN","fields":["0","1-1"]}]}}`: `line 3: "id" is "MAXLEN", and must be`,
		`{"key":"a","type":"stream","stream":{"entries":[{"id":"1-1","fields":["b"]}]}}`:          `line 3: the "fields" of entry 1-1 must be`,
		`{"key":"a","type":"stream","stream":{"state":{"last_id":"1-1"}}}`:                        `line 3: "max_deleted_id" is "", and must be`,
		`{"key":"a","type":"set","items":["b"],"more":true}` + "\n" + sample:                      `line 4: the line before promised more of the set "a"`,
	} {
		_, err := read(`{"key":"k","type":"string","value":"v"}` + "\n\n" + line)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestAnotherKindOfFileIsCalledSo(t *testing.T) {
	if _, err := read("\x1f\x8b\x08"); err == nil || !strings.Contains(err.Error(), "uncompressed") {
		t.Errorf("gzip gave %v", err)
	}
}

func TestReadFailureIsNotABadLine(t *testing.T) {
	broken := io.MultiReader(strings.NewReader(sample[:100]), iotest.ErrReader(io.ErrClosedPipe))
	if err := Read(broken, new(piecetest.Recorder)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// FuzzRead checks that whatever is accepted is written and read back the same.
func FuzzRead(f *testing.F) {
	for line := range strings.Lines(sample) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := read(text)
		if err != nil {
			return
		}
		if second, err := read(write(t, first.Pieces)); err != nil || !reflect.DeepEqual(first.ByKey(), second.ByKey()) {
			t.Errorf("%q became %q, %v", first.ByKey(), second.ByKey(), err)
		}
	})
}
