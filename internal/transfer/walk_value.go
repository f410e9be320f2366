package transfer

import (
	"slices"
	"strconv"

	"cistern/engine"
	"cistern/internal/transfer/piece"
)

// reading is a key that is being read page by page.
type reading struct {
	key     string
	typ     piece.Type
	expires int64
	// cursor is where the next page starts, or empty after the last; count is its size.
	cursor string
	count  int
	// page holds the elements of the latest one, and deadlines those of its fields.
	page, deadlines []engine.Reply
}

// types maps TYPE's replies to the types that Cistern has.
var types = map[string]piece.Type{
	"string": piece.String, "list": piece.List, "set": piece.Set, "zset": piece.ZSet, "hash": piece.Hash,
	"stream": piece.Stream, "ReJSON-RL": piece.JSON, "json": piece.JSON,
}

var scans = map[piece.Type]string{piece.Set: "SSCAN", piece.ZSet: "ZSCAN", piece.Hash: "HSCAN"}

// others passes on keys that are not short strings.
func (w *walker) others(keys []*reading) {
	commands := make([][]string, len(keys))
	for i, k := range keys {
		commands[i] = []string{"TYPE", k.key}
	}
	var collections, singles []*reading
	for i, reply := range w.do(commands...) {
		k := keys[i]
		switch k.typ = types[w.good(commands[i], reply).Str]; k.typ {
		case piece.String, piece.JSON, piece.Stream:
			singles = append(singles, k)
		case piece.List, piece.Set, piece.ZSet, piece.Hash:
			collections = append(collections, k)
		default:
			if reply.Str != "none" {
				w.To.Omit(piece.Unsupported(k.key, reply.Str))
			}
		}
	}
	w.collections(collections)
	for _, k := range singles {
		switch k.typ {
		case piece.String:
			w.longString(k)
		case piece.Stream:
			w.stream(k)
		default:
			if text := w.one("JSON.GET", k.key).Str; text != "" {
				w.whole(k.key, k.typ, k.expires, text)
			}
		}
	}
}

// collections passes on keys whose first pages it reads together, if they fit.
func (w *walker) collections(keys []*reading) {
	if len(keys) == 1 {
		w.turnOne(keys[0])
	} else if !w.turn(keys...) {
		for part := range slices.Chunk(keys, fewer(len(keys))) {
			w.collections(part)
		}
		return
	}
	for _, k := range keys {
		w.collection(k)
	}
}

func (w *walker) turnOne(k *reading) {
	for !w.turn(k) {
		k.count = fewer(k.count)
	}
}

// turn reads the next page of each collection, unless they are too large together.
func (w *walker) turn(keys ...*reading) (ok bool) {
	commands := make([][]string, len(keys))
	for i, k := range keys {
		if scan := scans[k.typ]; scan != "" {
			commands[i] = []string{scan, k.key, k.cursor, "COUNT", strconv.Itoa(k.count)}
		} else {
			start, _ := strconv.Atoi(k.cursor)
			commands[i] = []string{"LRANGE", k.key, k.cursor, strconv.Itoa(start + k.count - 1)}
		}
	}
	replies, ok := w.try(len(keys) != 1 || keys[0].count > 1, commands...)
	if !ok {
		return false
	}
	var hashes []*reading
	var askDeadlines [][]string
	for i, reply := range replies {
		k := keys[i]
		if k.page = w.good(commands[i], reply).Items; k.typ == piece.List {
			start, _ := strconv.Atoi(k.cursor)
			k.cursor = strconv.Itoa(start + k.count)
		} else {
			k.cursor, k.page = w.items(reply, 2)[0].Str, reply.Items[1].Items
		}
		if k.cursor == "0" || k.typ == piece.List && len(k.page) < k.count {
			k.cursor = ""
		}
		k.count = resize(k.count, sizeOf(k.page), mostItems)
		if k.typ == piece.Hash && w.hasFieldDeadlines && len(k.page) > 0 {
			args := append(make([]string, 0, 4+len(k.page)/2), "HPEXPIRETIME", k.key, "FIELDS", strconv.Itoa(len(k.page)/2))
			for j := 0; j < len(k.page); j += 2 {
				args = append(args, k.page[j].Str)
			}
			hashes, askDeadlines = append(hashes, k), append(askDeadlines, args)
		}
	}
	for i, reply := range w.do(askDeadlines...) {
		hashes[i].deadlines = w.items(w.good(askDeadlines[i], reply), len(hashes[i].page)/2)
	}
	return true
}

// collection passes on a key whose first page has been read.
func (w *walker) collection(k *reading) {
	w.Begin(k.key, k.typ, k.expires)
	added, long := w.addPage(k), k.cursor != ""
	for k.cursor != "" {
		w.turnOne(k)
		added += w.addPage(k)
	}
	w.finish(k, added == 0 || long && w.isGone(k))
}

func (w *walker) addPage(k *reading) (added int) {
	page := k.page
	if k.page = nil; k.typ == piece.List || k.typ == piece.Set {
		for _, item := range page {
			w.Item(item.Str)
		}
		return len(page)
	}
	for i := range len(page) / 2 {
		name, value := page[2*i].Str, page[2*i+1].Str
		switch {
		case k.typ == piece.ZSet:
			score, err := piece.ParseScore(value)
			w.check(err)
			w.Member(name, score)
		case !w.hasFieldDeadlines:
			w.Field(name, value, 0)
		case k.deadlines[i].Int == -2:
			continue // it has just gone
		default:
			w.Field(name, value, max(k.deadlines[i].Int, 0))
		}
		added++
	}
	return added
}

func (w *walker) isGone(k *reading) bool { return w.one("TYPE", k.key).Str == "none" }

// finish ends a key. What was read of one that is gone must not pass for all of it.
func (w *walker) finish(k *reading, gone bool) {
	if gone {
		w.check(w.Abandon())
	} else {
		w.check(w.End())
	}
}

func (w *walker) longString(k *reading) {
	w.Begin(k.key, k.typ, k.expires)
	for at := 0; ; at += pageBytes {
		part := w.one("GETRANGE", k.key, strconv.Itoa(at), strconv.Itoa(at+pageBytes-1)).Str
		if w.Value(part); len(part) < pageBytes {
			w.finish(k, part == "" && w.isGone(k))
			return
		}
	}
}
