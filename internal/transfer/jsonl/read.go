package jsonl

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cistern/internal/transfer/piece"
)

var strict = json.JoinOptions(json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))

type reader struct {
	to   piece.Receiver
	line line
	// inExport is true between a header and its end line, and pieces counts the lines between.
	inExport bool
	pieces   int64
	// open is the last piece, while more of its key must follow.
	open *piece.Piece
}

// Read passes the lines of r to a Receiver, and stops at the first bad one.
func Read(r io.Reader, to piece.Receiver) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 256<<10), MaxLine)
	lines.Split(new(splitter).split)
	f, number, empty := reader{to: to}, int64(0), true
	for lines.Scan() {
		number++
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		isPiece, err := f.parse(text)
		if err != nil && empty && text[0] != '{' {
			err = fmt.Errorf("%w; only JSON Lines and Redis's RDB files are read, uncompressed", err)
		}
		empty = false
		if err != nil && lines.Err() != nil {
			return lines.Err() // the line is only what came before the failure
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if f.line.Line = number; isPiece {
			if err := to.Put(&f.line.Piece); err != nil {
				return err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than the limit of %d bytes", number+1, MaxLine)
	case err != nil:
		return err
	case empty:
		return errors.New("the file is empty")
	case f.inExport:
		return fmt.Errorf("the file is cut short: it stops at line %d, before the export's end line", number)
	case f.open != nil:
		return fmt.Errorf("the file is cut short: it stops at line %d, within key %s", number, f.open.Key.Quote())
	}
	return nil
}

// splitter is bufio.ScanLines without searching a long line again after every read.
type splitter struct{ searched int }

func (s *splitter) split(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF && bytes.IndexByte(data[s.searched:], '\n') < 0 {
		s.searched = len(data)
		return 0, nil, nil
	}
	s.searched = 0
	return bufio.ScanLines(data, atEOF)
}

// parse reads text into f.line, and checks it against the lines before.
func (f *reader) parse(text []byte) (isPiece bool, err error) {
	l := &f.line
	*l = line{}
	if err := json.Unmarshal(text, l, strict); err != nil {
		return false, explain(err)
	}
	l.Type = piece.Type(strings.ToLower(string(l.Type)))
	if f.open != nil && (l.Type != f.open.Type || l.Key == nil || *l.Key != f.open.Key) {
		return false, fmt.Errorf("the line before promised more of the %s %s", f.open.Type, f.open.Key.Quote())
	}
	switch l.Type {
	case typeHeader:
		return false, f.header()
	case typeEnd:
		return false, f.end()
	}
	if err := l.check(f.open != nil); err != nil {
		return false, err
	}
	if f.open = nil; l.More {
		f.open = &piece.Piece{Key: l.Piece.Key, Type: l.Type}
	}
	f.pieces++
	return true, nil
}

func (f *reader) header() error {
	switch {
	case f.inExport:
		return errors.New("another export starts, so the one before is cut short")
	case f.line.Version != version:
		return fmt.Errorf("the export has version %d, and this program reads version %d", f.line.Version, version)
	case f.line.Keys != nil:
		f.to.Expect(*f.line.Keys)
	}
	f.inExport, f.pieces = true, 0
	return nil
}

func (f *reader) end() error {
	if want := f.line.Lines; want != nil && *want != f.pieces {
		return fmt.Errorf("the export had %d lines of data, and the file has %d; if you edited it, remove its first and last lines", *want, f.pieces)
	}
	f.inExport, f.pieces = false, 0
	return nil
}

// holders names the member that holds each type's data.
var holders = map[piece.Type]string{
	piece.String: "value", piece.JSON: "value", piece.Script: "value", piece.Function: "value",
	piece.List: "items", piece.Set: "items", piece.ZSet: "members", piece.Hash: "fields", piece.Stream: "stream",
}

// check says what is wrong with a line of data, and otherwise completes its piece.
func (l *line) check(continues bool) error {
	holder := holders[l.Type]
	switch {
	case l.Type == "":
		return errors.New(`"type" is missing`)
	case holder == "":
		return fmt.Errorf("unsupported type %s", piece.Text(l.Type).Quote())
	case l.Type.IsKey() && l.Key == nil:
		return errors.New(`"key" is missing`)
	case !l.Type.IsKey() && (l.Key != nil || l.Expires != 0):
		return fmt.Errorf(`a %s has no "key" and no "expires"`, l.Type)
	case l.More && holder == "value" && l.Type != piece.String:
		return fmt.Errorf("a %s must be on one line", l.Type)
	}
	for _, member := range [...]struct {
		name string
		has  bool
	}{{"value", l.Value != nil}, {"items", len(l.Items) > 0}, {"members", len(l.Members) > 0}, {"fields", len(l.Fields) > 0}, {"stream", l.Stream != nil}} {
		if member.has && member.name != holder {
			return fmt.Errorf("a %s has %q, not %q", l.Type, holder, member.name)
		}
	}
	if l.Value == nil && l.Stream == nil && len(l.Items)+len(l.Members)+len(l.Fields) == 0 && !continues {
		return fmt.Errorf("%q is missing or empty", holder)
	}
	if l.Key != nil {
		l.Piece.Key = *l.Key
	}
	if l.Value != nil {
		l.Piece.Value = *l.Value
	}
	for _, field := range l.Fields {
		if err := checkDeadline(field.Expires); err != nil {
			return err
		}
	}
	return cmp.Or(checkDeadline(l.Expires), checkStream(l.Stream))
}

// checkStream refuses what the commands that store a stream would take for options.
func checkStream(s *piece.StreamPart) (err error) {
	if s == nil {
		return nil
	}
	checkID := func(member, id string) {
		ms, seq, hasSeq := strings.Cut(id, "-")
		if err == nil && (!isCount(ms) || hasSeq && !isCount(seq)) {
			err = fmt.Errorf("%q is %s, and must be a stream ID such as 1700000000000-0", member, piece.Text(id).Quote())
		}
	}
	for _, e := range s.Entries {
		if checkID("id", e.ID); err == nil && (len(e.Fields) == 0 || len(e.Fields)%2 != 0) {
			return fmt.Errorf(`the "fields" of entry %s must be names and values in turn`, e.ID)
		}
	}
	if s.State != nil {
		checkID("last_id", s.State.LastID)
		checkID("max_deleted_id", s.State.MaxDeletedID)
	}
	for _, g := range s.Groups {
		checkID("last_id", g.LastID)
	}
	for _, p := range s.Pending {
		checkID("id", p.ID)
	}
	return err
}

func isCount(digits string) bool {
	_, err := strconv.ParseUint(digits, 10, 64)
	return err == nil
}

// checkDeadline refuses a count of seconds or a time to live, which would pass
// for a key that expired long ago.
func checkDeadline(ms int64) error {
	const year1973 = 100_000_000_000
	if ms != 0 && ms < year1973 {
		return fmt.Errorf(`"expires" is %d, and must be a Unix time in milliseconds`, ms)
	}
	return nil
}

// explain words a decoding error without the names of Go types.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("the line is cut short: each must be one whole JSON object")
		}
		return fmt.Errorf("not JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case meaning.JSONPointer == "":
		return errors.New("each line must be one JSON object")
	case errors.Is(err, strconv.ErrSyntax):
		return fmt.Errorf("%q must be a whole number, in digits alone", meaning.JSONPointer[1:])
	case meaning.Err == nil:
		return fmt.Errorf("%q holds the wrong kind of value", meaning.JSONPointer[1:])
	}
	return fmt.Errorf("%q: %w", meaning.JSONPointer[1:], meaning.Err)
}
