package engine

import (
	"errors"
	"iter"

	"cistern/engine/document"
	"cistern/snapshot/record"
)

// jsonQuery is a document and what a path matches in it.
//
// For a JSONPath a command answers with a list, which has nil for a match of
// the wrong type. For a legacy path it answers for one match: the first if it
// reads, the last that it changed if it writes.
type jsonQuery struct {
	*document.Doc
	c       *Call
	entry   *record.Entry
	path    *document.Path
	matches []*document.Node
}

// anyKind is the kind that every match has.
const anyKind document.Kind = ""

// RedisJSON's texts, some of which have no class.
var (
	errNoDocument = Error("ERR could not perform this operation on a key that doesn't exist")
	errNotJSON    = Error("Existing key has wrong Redis type")
	errNoPath     = Error("ERR Path does not exist")
)

// errNoPathTo and errWrongKind are the two ways in which a legacy path is said to match no value of a kind.
func errNoPathTo(kind document.Kind) Reply {
	return Error(errNoPath.Str + " or " + map[document.Kind]string{
		document.Array: "not an array", document.Object: "not an object", document.String: "not a string",
		document.Boolean: "not a bool", document.Number: "does not contains a number",
	}[kind])
}

func errWrongKind(kind document.Kind) Reply {
	return Errorf("WRONGTYPE wrong type of path value - expected %s", kind)
}

func failOn(err error) {
	if errors.Is(err, document.ErrNotStatic) {
		fail(Error("Err " + err.Error()))
	}
	if err != nil {
		fail(Error("ERR " + err.Error()))
	}
}

func (c *Call) pathArg(s string) *document.Path {
	c.db.Visits += len(s) / 2
	path, err := document.ParsePath(s)
	failOn(err)
	return path
}

// optionalPath reads the last argument, which is the legacy root if it is missing.
func optionalPath(c *Call, args []string, i int) *document.Path {
	if len(args) > i+1 {
		fail(errArity(c.cmd.Name))
	}
	if len(args) == i {
		return c.pathArg(".")
	}
	return c.pathArg(args[i])
}

func (c *Call) jsonArg(s string) document.Text {
	c.db.Visits += len(s) / 8
	t, err := document.Parse(s)
	failOn(err)
	return t
}

func (c *Call) queryJSON(e *record.Entry, path *document.Path) *jsonQuery {
	d := document.Open(e, &c.db.Visits, failOn)
	return &jsonQuery{d, c, e, path, d.Find(path)}
}

// readJSON is Call.read for a document.
func (c *Call) readJSON(key string) *record.Entry {
	e := c.find(key)
	require(!e.Exists() || e.Type() == record.JSON, errNotJSON)
	return e
}

// openJSON returns nil if the key does not exist.
func (c *Call) openJSON(key string, path *document.Path) *jsonQuery {
	if e := c.readJSON(key); e.Exists() {
		return c.queryJSON(e, path)
	}
	return nil
}

func (c *Call) needJSON(key string, path *document.Path) *jsonQuery {
	q := c.openJSON(key, path)
	require(q != nil, errNoDocument)
	return q
}

// live yields the matches that a change to an earlier one has not taken away.
func (q *jsonQuery) live() iter.Seq[*document.Node] {
	return func(yield func(*document.Node) bool) {
		for _, n := range q.matches {
			if !n.Gone() && !yield(n) {
				return
			}
		}
	}
}

func (q *jsonQuery) save() {
	q.Flush()
	q.announce()
}

func (q *jsonQuery) announce() {
	event := q.c.cmd.Name
	if event == "json.forget" {
		event = "json.del"
	}
	q.c.notify(notifyModule, event, q.entry.Key())
}

// fits reports whether a match has a kind, where Number includes Integer.
func fits(n *document.Node, kind document.Kind) bool {
	return !n.Gone() && (kind == anyKind || n.Kind() == kind || kind == document.Number && n.Kind() == document.Integer)
}

// each returns the replies for the matches of a kind, and the last of them.
func (q *jsonQuery) each(kind document.Kind, visit func(*document.Node) Reply) (all Reply, last *Reply) {
	list := q.c.list(len(q.matches))
	for _, n := range q.matches {
		r := Nil
		if fits(n, kind) {
			r = visit(n)
			last = &r
		}
		list.add(r)
	}
	return list.array(), last
}

// inspect answers a command that reads.
func (q *jsonQuery) inspect(kind document.Kind, visit func(*document.Node) Reply) Reply {
	if !q.path.Legacy {
		all, _ := q.each(kind, visit)
		return all
	}
	if len(q.matches) == 0 {
		return errNoPath
	}
	switch name := q.c.cmd.Name; {
	case fits(q.matches[0], kind):
		return visit(q.matches[0])
	case name == "json.arrlen" || name == "json.objkeys":
		return errNoPathTo(kind)
	}
	return errWrongKind(kind)
}

// change answers a command that writes.
func (q *jsonQuery) change(kind document.Kind, visit func(*document.Node) Reply) Reply {
	all, last := q.each(kind, visit)
	if last != nil {
		q.save()
	}
	switch {
	case !q.path.Legacy:
		return all
	case last != nil:
		return *last
	}
	return errNoPathTo(kind)
}

// restoreJSON stores the text that a payload holds.
func restoreJSON(e *record.Entry, d *dumped) bool {
	text, err := document.Parse(d.data)
	failOn(err) // a document can grow past what one argument may hold
	e.SetData("null")
	doc := document.Open(e, new(int), failOn)
	doc.Root.Replace(text)
	doc.Flush()
	return true
}
