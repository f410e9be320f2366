package transfer

import (
	"math"
	"strconv"
	"strings"

	"cistern/engine"
	"cistern/internal/transfer/piece"
)

// stream passes on a stream, up to the entry that was last when the reading began.
func (w *walker) stream(k *reading) {
	args := []string{"XINFO", "STREAM", k.key}
	info := w.do(args)[0]
	if info.Kind == engine.KindError && w.isGone(k) {
		return
	}
	state := piece.StreamState{
		LastID:       named(w.good(args, info), "last-generated-id").Str,
		EntriesAdded: max(named(info, "entries-added").Int, named(info, "length").Int),
		MaxDeletedID: "0-0",
	}
	if id := named(info, "max-deleted-entry-id").Str; id != "" {
		state.MaxDeletedID = id
	}
	if named(info, "pids-tracked").Int > 0 {
		w.To.Omit(piece.Producers(k.key))
	}
	w.Begin(k.key, k.typ, k.expires)
	pages := w.byID(2, func(from, count string) []string {
		return []string{"XRANGE", k.key, from, state.LastID, "COUNT", count}
	}, func(entry []engine.Reply) {
		fields := make([]piece.Text, len(entry[1].Items))
		for i, field := range entry[1].Items {
			fields[i] = piece.Text(field.Str)
		}
		w.Entry(piece.Entry{ID: entry[0].Str, Fields: fields})
	})
	w.State(state)
	if named(info, "groups").Int > 0 {
		for _, group := range w.one("XINFO", "GROUPS", k.key).Items {
			w.group(k.key, group)
		}
	}
	w.finish(k, pages > 1 && w.isGone(k))
}

func (w *walker) group(key string, info engine.Reply) {
	name := named(info, "name").Str
	g := piece.Group{Name: piece.Text(name), LastID: named(info, "last-delivered-id").Str, EntriesRead: -1}
	if read := named(info, "entries-read"); read.Kind == engine.KindInt {
		g.EntriesRead = read.Int
	}
	w.Group(g)
	for _, consumer := range w.one("XINFO", "CONSUMERS", key, name).Items {
		w.Consumer(piece.Consumer{Group: g.Name, Name: piece.Text(named(consumer, "name").Str)})
	}
	w.byID(4, func(from, count string) []string {
		return []string{"XPENDING", key, name, from, "+", count}
	}, func(row []engine.Reply) {
		p := piece.Pending{Group: g.Name, ID: row[0].Str, Consumer: piece.Text(row[1].Str), Deliveries: row[3].Int}
		if idle := row[2].Int; idle >= 0 { // one that XNACK released has none
			p.Delivered = w.now - idle
		}
		w.Pending(p)
	})
}

// byID visits rows of a width, each of which starts with an ID, and returns how many pages they took.
func (w *walker) byID(width int, command func(from, count string) []string, visit func(row []engine.Reply)) (pages int) {
	for from, count := "-", firstPage; from != ""; {
		args := command(from, strconv.Itoa(count))
		replies, ok := w.try(count > 1, args)
		if !ok {
			count = fewer(count)
			continue
		}
		rows := w.good(args, replies[0]).Items
		for _, row := range rows {
			visit(w.items(row, width))
		}
		if pages++; len(rows) < count {
			break
		}
		from, count = idAfter(rows[len(rows)-1].Items[0].Str), resize(count, sizeOf(rows), mostItems)
	}
	return pages
}

// idAfter returns the next stream ID, or "" if there is none. Servers before 6.2 have no exclusive ranges.
func idAfter(id string) string {
	first, second, _ := strings.Cut(id, "-")
	ms, errFirst := strconv.ParseUint(first, 10, 64)
	seq, errSecond := strconv.ParseUint(second, 10, 64)
	switch {
	case errFirst != nil || errSecond != nil || ms&seq == math.MaxUint64:
		return ""
	case seq == math.MaxUint64:
		return strconv.FormatUint(ms+1, 10) + "-0"
	}
	return first + "-" + strconv.FormatUint(seq+1, 10)
}
