package resp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cistern/engine"
)

// maxLabel bounds a connection's name, and its library's name and version.
const maxLabel = 4 << 10

var (
	errClientName = engine.Error("ERR Client names cannot contain spaces, newlines or special characters.")
	errNotInteger = engine.Error("ERR value is not an integer or out of range")
)

// isLabel reports whether s can be a field of CLIENT LIST.
func isLabel(s string) bool {
	return len(s) <= maxLabel && !strings.ContainsFunc(s, func(r rune) bool { return r < '!' || r > '~' })
}

// integer reads a number that is spelled as Redis would print it, and gives 0 for any other.
func integer(s string) (int64, bool) {
	if n, _ := strconv.ParseInt(s, 10, 64); strconv.FormatInt(n, 10) == s {
		return n, true
	}
	return 0, false
}

// CLIENT GETNAME
func (c *conn) clientGetName([]string) engine.Reply {
	if c.profile.name == "" {
		return engine.Nil
	}
	return engine.Bulk(c.profile.name)
}

// CLIENT SETNAME name
func (c *conn) clientSetName(args []string) engine.Reply {
	name := args[len(args)-1]
	if !isLabel(name) {
		return errClientName
	}
	c.profile.name = strings.Clone(name)
	return engine.OK
}

// CLIENT SETINFO LIB-NAME name | LIB-VER version
func (c *conn) clientSetInfo(args []string) engine.Reply {
	field := &c.profile.library
	if is(args[2], "lib-ver") {
		field = &c.profile.version
	} else if !is(args[2], "lib-name") {
		return engine.Errorf("ERR Unrecognized option '%.128s'", args[2])
	}
	if !isLabel(args[3]) {
		return engine.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[2])
	}
	*field = strings.Clone(args[3])
	return engine.OK
}

// CLIENT NO-EVICT ON | OFF, and NO-TOUCH
func (c *conn) clientSwitch(args []string) engine.Reply {
	if !is(args[2], "on") && !is(args[2], "off") {
		return errSyntax
	}
	return engine.OK
}

// CLIENT REPLY ON | OFF | SKIP
func (c *conn) clientReply(cmd *engine.Command, args []string) {
	switch {
	case is(args[2], "on"):
		c.muted, c.skipping = false, false
		c.answer(cmd, engine.OK)
	case is(args[2], "off"):
		c.muted = true
	case is(args[2], "skip"):
		c.skipNext = true
	default:
		c.answer(cmd, errSyntax)
	}
}

// filter chooses connections. It runs under their home's lock.
type filter func(*conn) bool

// among returns the tenant's connections that pass every filter, oldest first. The caller holds the home's lock.
func (c *conn) among(filters []filter) (found []*conn) {
	c.home.update(c, time.Now())
	for _, other := range c.home.conns {
		if !slices.ContainsFunc(filters, func(passes filter) bool { return !passes(other) }) {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	return found
}

func ofType(name string) (filter, engine.Reply) {
	switch name := strings.ToLower(name); name {
	case "normal", "pubsub":
		return func(c *conn) bool { return c.shown.subscribes() == (name == "pubsub") }, engine.Nil
	case "master", "replica", "slave":
		return func(*conn) bool { return false }, engine.Nil
	}
	return nil, engine.Errorf("ERR Unknown client type '%.128s'", name)
}

// CLIENT INFO
func (c *conn) clientInfo([]string) engine.Reply {
	return c.describe(func(other *conn) bool { return other == c })
}

// CLIENT LIST [TYPE type | ID id [id ...]]
func (c *conn) clientList(args []string) engine.Reply {
	if why, ok := c.permit(false); !ok {
		return why
	}
	switch {
	case len(args) == 2:
		return c.describe()
	case len(args) == 4 && is(args[2], "type"):
		passes, why := ofType(args[3])
		if passes == nil {
			return why
		}
		return c.describe(passes)
	case len(args) >= 4 && is(args[2], "id"):
		ids := map[int64]bool{}
		for _, arg := range args[3:] {
			id, ok := integer(arg)
			if !ok {
				return engine.Error("ERR Invalid client ID")
			}
			ids[id] = true
		}
		return c.describe(func(other *conn) bool { return ids[other.id] })
	}
	return errSyntax
}

func (c *conn) describe(filters ...filter) engine.Reply {
	c.home.mu.Lock()
	defer c.home.mu.Unlock()
	var text strings.Builder
	for _, other := range c.among(filters) {
		p, command := &other.shown, "NULL"
		if p.command != nil {
			command = p.command.Name
		}
		fmt.Fprintf(&text, "id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=0 sub=%d psub=%d ssub=%d multi=%d watch=%d cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
			other.id, other.remote, other.local, p.name, secondsSince(other.opened), secondsSince(p.active), other.flags(),
			p.topics[engine.Channel], p.topics[engine.Pattern], p.topics[engine.ShardChannel], p.queued, p.watched,
			command, c.home.name, p.protocol(), p.library, p.version)
	}
	return engine.Reply{Kind: engine.KindVerbatim, Str: text.String()}
}

func secondsSince(t time.Time) int64 { return int64(time.Since(t) / time.Second) }

func (c *conn) flags() (letters string) {
	if c.shown.subscribes() {
		letters += "P"
	}
	if c.shown.queued >= 0 {
		letters += "x"
	}
	if c.wait != nil {
		letters += "b"
	}
	return cmp.Or(letters, "N")
}

// CLIENT KILL address | [ID id] [TYPE type] [USER tenant] [ADDR address] [LADDR address] [MAXAGE seconds] [SKIPME YES | NO]
func (c *conn) clientKill(args []string) engine.Reply {
	isOldForm, options := len(args) == 3, args[2:]
	if isOldForm {
		options = []string{"addr", args[2], "skipme", "no"}
	}
	filters, why := c.killFilters(options)
	if why.Kind == engine.KindError {
		return why
	}
	if why, ok := c.permit(true); !ok {
		return why
	}
	c.home.mu.Lock()
	victims := c.among(filters)
	var waits []*wait
	for _, victim := range victims {
		if victim == c {
			c.quitting = true
			continue
		}
		delete(c.home.conns, victim.id)
		if victim.link.cut(); victim.wait != nil {
			waits = append(waits, victim.wait)
		}
	}
	c.home.mu.Unlock()
	for _, w := range waits {
		w.end(nil)
	}
	switch {
	case !isOldForm:
		return engine.Int(len(victims))
	case len(victims) == 0:
		return engine.Error("ERR No such client")
	}
	return engine.OK
}

func (c *conn) killFilters(options []string) ([]filter, engine.Reply) {
	if len(options)%2 != 0 {
		return nil, errSyntax
	}
	byName := map[string]filter{"skipme": func(other *conn) bool { return other != c }}
	for pair := range slices.Chunk(options, 2) {
		name, value := strings.ToLower(pair[0]), pair[1]
		number, isNumber := integer(value)
		var passes filter
		why := errSyntax
		switch {
		case name == "id" && number <= 0:
			why = engine.Error("ERR client-id should be greater than 0")
		case name == "id":
			passes = func(other *conn) bool { return other.id == number }
		case name == "maxage" && !isNumber:
			why = engine.Error("ERR maxage is not an integer or out of range")
		case name == "maxage" && number <= 0:
			why = engine.Error("ERR maxage should be greater than 0")
		case name == "maxage":
			passes = func(other *conn) bool { return secondsSince(other.opened) >= number }
		case name == "type":
			passes, why = ofType(value)
		case name == "addr":
			passes = func(other *conn) bool { return other.remote == value }
		case name == "laddr":
			passes = func(other *conn) bool { return other.local == value }
		case name == "user" && value != c.home.name:
			why = engine.Errorf("ERR No such user '%.128s'", value)
		case name == "user", name == "skipme" && is(value, "no"):
			passes = func(*conn) bool { return true }
		case name == "skipme" && is(value, "yes"):
			passes = func(other *conn) bool { return other != c }
		}
		if passes == nil {
			return nil, why
		}
		byName[name] = passes
	}
	return slices.Collect(maps.Values(byName)), engine.Nil
}

// CLIENT UNBLOCK id [TIMEOUT | ERROR]
func (c *conn) clientUnblock(args []string) engine.Reply {
	how := errAsTimeout
	switch {
	case len(args) > 4:
		return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try CLIENT HELP.", args[1])
	case len(args) == 4 && is(args[3], "error"):
		how = errUnblocked
	case len(args) == 4 && !is(args[3], "timeout"):
		return engine.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, ok := integer(args[2])
	if !ok {
		return errNotInteger
	}
	if why, ok := c.permit(true); !ok {
		return why
	}
	var w *wait
	c.home.mu.Lock()
	if other := c.home.conns[id]; other != nil {
		w = other.wait
	}
	c.home.mu.Unlock()
	if w != nil {
		w.end(how)
	}
	return engine.Flag(w != nil)
}
