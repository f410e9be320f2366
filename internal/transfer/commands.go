package transfer

import (
	"slices"
	"strconv"

	"cistern/internal/transfer/piece"
)

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// direct returns the one command that stores a piece, or nil if that takes several.
func direct(p *piece.Piece) []string {
	switch {
	case p.Type == piece.Script:
		return []string{"SCRIPT", "LOAD", string(p.Value)}
	case p.Type == piece.Function:
		return []string{"FUNCTION", "LOAD", "REPLACE", string(p.Value)}
	case p.Type != piece.String || p.More:
		return nil
	case p.Expires == 0:
		return []string{"SET", string(p.Key), string(p.Value)}
	}
	return []string{"SET", string(p.Key), string(p.Value), "PXAT", itoa(p.Expires)}
}

// takesOneCommand reports whether fill returns just one for a key's only piece.
func takesOneCommand(p *piece.Piece) bool {
	return p.Type != piece.Stream && !slices.ContainsFunc(p.Fields, func(f piece.Field) bool { return f.Expires != 0 })
}

// fill returns the commands that add a piece to the key draft, which first creates.
func fill(draft string, p *piece.Piece, first bool) [][]string {
	var args []string
	switch p.Type {
	case piece.String:
		return [][]string{{"APPEND", draft, string(p.Value)}}
	case piece.JSON:
		return [][]string{{"JSON.SET", draft, "$", string(p.Value)}}
	case piece.Hash:
		return fillHash(draft, p.Fields)
	case piece.Stream:
		return fillStream(draft, p.Stream, first)
	case piece.List:
		args = withTexts(p.Items, "RPUSH", draft)
	case piece.Set:
		args = withTexts(p.Items, "SADD", draft)
	default:
		args = append(make([]string, 0, 2+2*len(p.Members)), "ZADD", draft)
		for _, m := range p.Members {
			args = append(args, string(m.Score), string(m.Name))
		}
	}
	if len(args) == 2 {
		return nil
	}
	return [][]string{args}
}

func withTexts(texts []piece.Text, start ...string) []string {
	args := append(make([]string, 0, len(start)+len(texts)), start...)
	for _, t := range texts {
		args = append(args, string(t))
	}
	return args
}

func fillHash(draft string, fields []piece.Field) [][]string {
	if len(fields) == 0 {
		return nil
	}
	commands := [][]string{append(make([]string, 0, 2+2*len(fields)), "HSET", draft)}
	for _, f := range fields {
		commands[0] = append(commands[0], string(f.Name), string(f.Value))
		if f.Expires != 0 {
			commands = append(commands, []string{"HPEXPIREAT", draft, itoa(f.Expires), "FIELDS", "1", string(f.Name)})
		}
	}
	return commands
}

func fillStream(draft string, s *piece.StreamPart, first bool) (commands [][]string) {
	add := func(args ...string) { commands = append(commands, args) }
	if s == nil {
		return nil
	}
	if first && len(s.Entries) == 0 {
		add("XGROUP", "CREATE", draft, "g", "0", "MKSTREAM")
		add("XGROUP", "DESTROY", draft, "g")
	}
	for _, e := range s.Entries {
		add(withTexts(e.Fields, "XADD", draft, e.ID)...)
	}
	if s.State != nil {
		add("XSETID", draft, s.State.LastID, "ENTRIESADDED", itoa(s.State.EntriesAdded), "MAXDELETEDID", s.State.MaxDeletedID)
	}
	for _, g := range s.Groups {
		add("XGROUP", "CREATE", draft, string(g.Name), g.LastID, "ENTRIESREAD", itoa(g.EntriesRead))
	}
	for _, c := range s.Consumers {
		add("XGROUP", "CREATECONSUMER", draft, string(c.Group), string(c.Name))
	}
	for _, p := range s.Pending {
		add("XCLAIM", draft, string(p.Group), string(p.Consumer), "0", p.ID, "TIME", itoa(p.Delivered), "RETRYCOUNT", itoa(p.Deliveries), "FORCE", "KEEPREF")
	}
	return commands
}
