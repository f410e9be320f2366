package piece

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Text is any bytes. In JSON it is a string if it is UTF-8, and otherwise
// {"base64":"…"}. A number is read as the digits that it is written with.
type Text string

type binary struct {
	Base64 *string `json:"base64"`
}

// MarshalJSONTo implements json.MarshalerTo.
func (t Text) MarshalJSONTo(out *jsontext.Encoder) error {
	if utf8.ValidString(string(t)) {
		return out.WriteToken(jsontext.String(string(t)))
	}
	return json.MarshalEncode(out, binary{new(base64.StdEncoding.EncodeToString([]byte(t)))})
}

var errNotText = errors.New(`want a string or {"base64":"…"}`)

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *Text) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '{' {
		var b binary
		if err := json.UnmarshalDecode(in, &b); err != nil && !errors.Is(err, json.ErrUnknownName) {
			return err
		} else if err != nil || b.Base64 == nil {
			return errNotText
		}
		raw, err := base64.StdEncoding.DecodeString(*b.Base64)
		*t = Text(raw)
		return err
	}
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	if kind := token.Kind(); kind != '"' && kind != '0' {
		return errNotText
	}
	*t = Text(token.String())
	return nil
}

// Quote returns t fit for a message: in quotes, escaped, and cut if it is long.
func (t Text) Quote() string {
	const most = 200
	if len(t) > most {
		return strconv.Quote(string(t[:most])) + "…"
	}
	return strconv.Quote(string(t))
}

// Score is a sorted set's score as Redis reads it. In JSON it is a number, "inf" or "-inf".
type Score string

// ScoreOf returns the shortest Score that reads back as f.
func ScoreOf(f float64) Score {
	switch {
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case f == math.Trunc(f) && math.Abs(f) < 1e17:
		return Score(strconv.FormatFloat(f, 'f', 0, 64))
	}
	return Score(strconv.FormatFloat(f, 'g', -1, 64))
}

// ParseScore reads a score in any notation.
func ParseScore(s string) (Score, error) {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(f) {
		return "", fmt.Errorf("%s is not a score", Text(s).Quote())
	}
	return ScoreOf(f), nil
}

// MarshalJSONTo implements json.MarshalerTo.
func (s Score) MarshalJSONTo(out *jsontext.Encoder) error {
	if s == "inf" || s == "-inf" {
		return out.WriteToken(jsontext.String(string(s)))
	}
	return out.WriteValue(jsontext.Value(s))
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *Score) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err == nil {
		*s, err = ParseScore(token.String())
	}
	return err
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom, so that missing differs from empty.
func (f *Field) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var given struct {
		Name    *Text `json:"name"`
		Value   *Text `json:"value"`
		Expires int64 `json:"expires"`
	}
	if err := json.UnmarshalDecode(in, &given); err != nil {
		return err
	}
	if given.Name == nil || given.Value == nil {
		return errors.New(`want "name" and "value"`)
	}
	*f = Field{*given.Name, *given.Value, given.Expires}
	return nil
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom, so that missing differs from empty.
func (m *Member) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var given struct {
		Name  *Text `json:"name"`
		Score Score `json:"score"`
	}
	if err := json.UnmarshalDecode(in, &given); err != nil {
		return err
	}
	if given.Name == nil || given.Score == "" {
		return errors.New(`want "name" and "score"`)
	}
	*m = Member{*given.Name, given.Score}
	return nil
}
