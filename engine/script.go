package engine

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"cistern/snapshot/record"
)

// A script is a hidden key in record.Code, named by its digest. The key
// scriptIndex lists them, so that they can be dropped.
const (
	scriptIndex = "scripts"
	treeEvaled  = 0 // the digests and sizes of what EVAL stored, oldest first
	treeLoaded  = 1 // the digests of what SCRIPT LOAD stored, sorted

	// Past either bound EVAL's oldest scripts are dropped, which a client meets as NOSCRIPT.
	maxEvaled      = 500
	maxEvaledBytes = 4 << 20
)

var (
	errNoScript = Error("NOSCRIPT No matching script. Please use EVAL.")
	errNotBusy  = Error("NOTBUSY No scripts in execution right now.")
)

func init() {
	const (
		flags   = Scripted | NoScript
		budgets = "A script that exceeds its step or memory budget is stopped and undone."
	)
	keys := countedKeys(2)
	bySource := func(args []string) string { return sha1Hex(args[1]) }
	byDigest := func(args []string) string { return lower(args[1]) }
	register("scripting", []Command{
		{Name: "eval", Arity: -3, Flags: flags, FindKeys: keys, Code: bySource, Run: eval(false), Differs: budgets},
		{Name: "eval_ro", Arity: -3, Flags: flags, FindKeys: keys, Code: bySource, Run: eval(true)},
		{Name: "evalsha", Arity: -3, Flags: flags, FindKeys: keys, Code: byDigest, Run: evalSHA(false)},
		{Name: "evalsha_ro", Arity: -3, Flags: flags, FindKeys: keys, Code: byDigest, Run: evalSHA(true)},
		{Name: "script", Arity: -2, Flags: NoScript},
		{Name: "script|load", Arity: 3, Flags: flags | Grows, Run: cmdScriptLoad, Differs: "Scripts are stored with the tenant and outlive restarts."},
		{Name: "script|exists", Arity: -3, Flags: NoScript, Run: cmdScriptExists},
		{Name: "script|flush", Arity: -2, Flags: Write | NoScript, Run: cmdScriptFlush},
		{Name: "script|kill", Arity: 2, Flags: NoScript, Run: cmdKill, Differs: "Always NOTBUSY: budgets stop scripts."},
		{Name: "script|debug", Arity: 3, Flags: NoScript, Run: cmdScriptDebug, Differs: "There is no debugger: only NO is accepted."},
		{Name: "script|help", Arity: 2, Flags: NoScript, Run: helpLines(
			"SCRIPT <subcommand> [<arg> ...]. Subcommands are:",
			"LOAD <script>", "    Store a script and return its SHA1 digest.",
			"EXISTS <sha1> [<sha1> ...]", "    Tell which scripts are stored.",
			"FLUSH [ASYNC|SYNC]", "    Drop all stored scripts.",
			"HELP", "    Print this help.")},
	})
}

func sha1Hex(s string) string {
	sum := sha1.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

// scriptArgs splits what follows a script or a function's name.
func scriptArgs(args []string, notInteger Reply) (keys, rest []string) {
	n := intArgOr(args[2], notInteger)
	require(n <= int64(len(args)-3), errTooManyKeys)
	require(n >= 0, errNegativeKeys)
	return args[3 : 3+n], args[3+n:]
}

var errNegativeKeys = Error("ERR Number of keys can't be negative")

// EVAL[_RO] script numkeys [key ...] [arg ...]
func eval(readOnly bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		keys, rest := scriptArgs(args, errNotInteger)
		s := c.compile(args[1], false)
		c.keepEvaled(s)
		return c.runScript(s, readOnly, keys, rest)
	}
}

// EVALSHA[_RO] sha1 numkeys [key ...] [arg ...]
func evalSHA(readOnly bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		require(len(args[1]) == 2*sha1.Size, errNoScript)
		keys, rest := scriptArgs(args, errNotInteger)
		source, found := c.scriptSource(args[1])
		require(found, errNoScript)
		return c.runScript(c.compile(source, false), readOnly, keys, rest)
	}
}

// scriptSource finds a script by its digest.
func (c *Call) scriptSource(digest string) (source string, found bool) {
	if len(digest) != 2*sha1.Size {
		return "", false
	}
	digest = lower(digest)
	if e := c.lookupIn(record.Code, digest); e.Exists() {
		return e.Data(), true
	}
	if c.ReadOnly {
		source, found = c.unstored.sources[digest]
	}
	return source, found
}

// keepEvaled stores a script for EVALSHA unless it is there or the tenant is full.
func (c *Call) keepEvaled(s *script) {
	switch {
	case c.lookupIn(record.Code, s.digest).Exists():
		return
	case c.ReadOnly:
		c.unstored.add(s)
		return
	case c.Quota > 0 && c.db.Totals().Used()+int64(len(s.source)) > c.Quota:
		return
	}
	c.lookupIn(record.Code, s.digest).Put(record.String, s.source, 0)
	evaled := c.codeIndex(scriptIndex).Tree(treeEvaled)
	evaled.Insert(evaled.Len(), record.Item{Key: s.digest, Value: strconv.Itoa(len(s.source))})
	kept, bytes := 0, 0
	for it := range evaled.Descend(0, evaled.Len()) {
		if bytes += int(intArg(it.Value)); bytes > maxEvaledBytes || kept == maxEvaled {
			break
		}
		kept++
	}
	c.dropScripts(evaled, evaled.Len()-kept)
}

// codeIndex returns a hidden key whose trees are about to be changed.
func (c *Call) codeIndex(name string) *record.Entry {
	e := c.lookupIn(record.Code, name)
	if !e.Exists() {
		e.Put(record.Hash, "", 0)
	}
	return e
}

// dropScripts deletes the first n scripts that a tree of the index lists.
func (c *Call) dropScripts(t record.Tree, n int) {
	items := slices.Collect(t.Ascend(0, n))
	var addrs []record.Addr
	for _, it := range items {
		addrs = c.db.Missing(addrs, record.Code, it.Key)
	}
	c.db.Prefetch(addrs)
	for _, it := range items {
		c.lookupIn(record.Code, it.Key).Delete()
	}
	t.Delete(0, n)
}

// unstoredScripts are those that read-only tokens, which may store nothing,
// have sent to this process. They serve only such tokens.
type unstoredScripts struct {
	sources map[string]string
	bytes   int
}

func (u *unstoredScripts) add(s *script) {
	if _, found := u.sources[s.digest]; found {
		return
	}
	if u.sources == nil || len(u.sources) == maxEvaled || u.bytes+len(s.source) > maxEvaledBytes {
		*u = unstoredScripts{sources: map[string]string{}}
	}
	u.sources[s.digest] = s.source
	u.bytes += len(s.source)
}

// SCRIPT LOAD script
func cmdScriptLoad(c *Call, args []string) Reply {
	s := c.compile(args[2], false)
	if c.ReadOnly {
		c.keepEvaled(s)
		return Bulk(s.digest)
	}
	index := c.codeIndex(scriptIndex)
	if _, loaded := index.Tree(treeLoaded).Put(s.digest, ""); loaded {
		return Bulk(s.digest)
	}
	if e := c.lookupIn(record.Code, s.digest); !e.Exists() {
		e.Put(record.String, s.source, 0)
		return Bulk(s.digest)
	}
	evaled := index.Tree(treeEvaled)
	rank := slices.IndexFunc(slices.Collect(evaled.Ascend(0, evaled.Len())), func(it record.Item) bool { return it.Key == s.digest })
	evaled.Delete(rank, rank+1)
	return Bulk(s.digest)
}

// SCRIPT EXISTS sha1 [sha1 ...]
func cmdScriptExists(c *Call, args []string) Reply {
	list := c.list(len(args) - 2)
	for _, digest := range args[2:] {
		_, found := c.scriptSource(digest)
		list.add(Flag(found))
	}
	return list.array()
}

// SCRIPT FLUSH [ASYNC | SYNC]
func cmdScriptFlush(c *Call, args []string) Reply {
	require(isFlushMode(args[2:]), Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option"))
	index := c.lookupIn(record.Code, scriptIndex)
	for _, n := range []int{treeEvaled, treeLoaded} {
		c.dropScripts(index.Tree(n), index.Tree(n).Len())
	}
	index.Delete()
	c.unstored = unstoredScripts{}
	return OK
}

// SCRIPT KILL, FUNCTION KILL
func cmdKill(*Call, []string) Reply { return errNotBusy }

// SCRIPT DEBUG YES | SYNC | NO
func cmdScriptDebug(_ *Call, args []string) Reply {
	switch strings.ToLower(args[2]) {
	case "no":
		return OK
	case "yes", "sync":
		return Error("ERR the Lua debugger is not supported")
	}
	return Error("ERR Use SCRIPT DEBUG YES/SYNC/NO")
}
