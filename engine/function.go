package engine

import (
	"slices"
	"strings"

	"cistern/snapshot/record"
)

// A tenant's libraries are the hidden key functionIndex in record.Code. Only
// their source is stored: each FCALL runs the library's top level again, so a
// function finds nothing that an earlier call left in the library's locals.
const (
	functionIndex = "functions"
	treeLibraries = 0 // name to source
	treeFunctions = 1 // name in lower case to library
)

func init() {
	const flags = Scripted | NoScript
	keys := countedKeys(2)
	index := func([]string) string { return functionIndex }
	register("scripting", []Command{
		{Name: "fcall", Arity: -3, Flags: flags, FindKeys: keys, Code: index, Run: fcall(false),
			Differs: "A library's local variables start afresh in each call."},
		{Name: "fcall_ro", Arity: -3, Flags: flags, FindKeys: keys, Code: index, Run: fcall(true)},
		{Name: "function", Arity: -2, Flags: NoScript},
		{Name: "function|load", Arity: -3, Flags: Write | Grows | NoScript, Code: index, Run: cmdFunctionLoad},
		{Name: "function|delete", Arity: 3, Flags: Write | NoScript, Code: index, Run: cmdFunctionDelete},
		{Name: "function|flush", Arity: -2, Flags: Write | NoScript, Code: index, Run: cmdFunctionFlush},
		{Name: "function|list", Arity: -2, Flags: NoScript, Code: index, Run: cmdFunctionList},
		{Name: "function|stats", Arity: 2, Flags: NoScript, Code: index, Run: cmdFunctionStats},
		{Name: "function|dump", Arity: 2, Flags: NoScript, Code: index, Run: cmdFunctionDump, Differs: "The payload is Cistern's own."},
		{Name: "function|restore", Arity: -3, Flags: Write | Grows | NoScript, Code: index, Run: cmdFunctionRestore, Differs: "Takes only Cistern's payloads."},
		{Name: "function|kill", Arity: 2, Flags: NoScript, Run: cmdKill, Differs: "Always NOTBUSY: budgets stop functions."},
		{Name: "function|help", Arity: 2, Flags: NoScript, Run: helpLines(
			"FUNCTION <subcommand> [<arg> ...]. Subcommands are:",
			"LOAD [REPLACE] <code>", "    Store a library.",
			"DELETE <library>", "    Drop a library.",
			"LIST [LIBRARYNAME <pattern>] [WITHCODE]", "    Describe libraries and their functions.",
			"STATS", "    Count libraries and functions.",
			"FLUSH [ASYNC|SYNC]", "    Drop all libraries.",
			"DUMP", "    Return all libraries as a payload for RESTORE.",
			"RESTORE <payload> [FLUSH|APPEND|REPLACE]", "    Store the libraries in a payload.",
			"HELP", "    Print this help.")},
	})
}

// FCALL[_RO] function numkeys [key ...] [arg ...]
func fcall(readOnly bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		index := c.lookupIn(record.Code, functionIndex)
		library, found := index.Tree(treeFunctions).Get(lower(args[1]))
		require(found, errNoFunction)
		keys, rest := scriptArgs(args, errKeyCount)
		source, _ := index.Tree(treeLibraries).Get(library)
		s := c.compile(source, true)

		b := c.openSandbox()
		defer b.close()
		b.register(s)
		i := slices.IndexFunc(b.functions, func(fn libraryFunction) bool { return is(args[1], fn.name) })
		require(i >= 0, errNoFunction)
		fn := b.functions[i]
		b.admit(fn.flags, readOnly)
		b.Globals = b.functionGlobals
		return b.run(fn.name, fn.callback, b.stringList(keys), b.stringList(rest))
	}
}

var (
	errNoFunction = Error("ERR Function not found")
	errKeyCount   = Error("ERR Bad number of keys provided")
)

// functionsOf returns what a library registers, to describe and not to call.
func (c *Call) functionsOf(s *script) []libraryFunction {
	b := c.openSandbox()
	defer b.close()
	b.register(s)
	return b.functions
}

// FUNCTION LOAD [REPLACE] code
func cmdFunctionLoad(c *Call, args []string) Reply {
	options := args[2 : len(args)-1]
	for _, option := range options {
		require(is(option, "replace"), Error("ERR Unknown option given: "+clip(option, 128)))
	}
	s := c.compile(args[len(args)-1], true)
	require(!c.dropLibrary(s.library) || len(options) > 0, Errorf("ERR Library '%s' already exists", s.library))
	c.addLibrary(s)
	return Bulk(s.library)
}

func (c *Call) addLibrary(s *script) {
	functions := c.functionsOf(s)
	require(len(functions) > 0, Error("ERR No functions registered"))
	index := c.codeIndex(functionIndex)
	index.Tree(treeLibraries).Put(s.library, s.source)
	for _, fn := range functions {
		_, taken := index.Tree(treeFunctions).Put(lower(fn.name), s.library)
		require(!taken, Errorf("ERR Function %s already exists", fn.name))
	}
}

// dropLibrary reports whether there was one to drop.
func (c *Call) dropLibrary(name string) bool {
	index := c.lookupIn(record.Code, functionIndex)
	if _, found := index.Tree(treeLibraries).Remove(name); !found {
		return false
	}
	functions := index.Tree(treeFunctions)
	for _, it := range slices.Collect(functions.Ascend(0, functions.Len())) {
		if it.Value == name {
			functions.Remove(it.Key)
		}
	}
	if functions.Len() == 0 {
		index.Delete()
	}
	return true
}

func (c *Call) libraries() []record.Item {
	t := c.lookupIn(record.Code, functionIndex).Tree(treeLibraries)
	return slices.Collect(t.Ascend(0, t.Len()))
}

// FUNCTION DELETE library
func cmdFunctionDelete(c *Call, args []string) Reply {
	require(c.dropLibrary(args[2]), Error("ERR Library not found"))
	return OK
}

// FUNCTION FLUSH [ASYNC | SYNC]
func cmdFunctionFlush(c *Call, args []string) Reply {
	require(len(args) <= 3, errSubcommandSyntax(args))
	require(isFlushMode(args[2:]), Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"))
	c.lookupIn(record.Code, functionIndex).Delete()
	return OK
}

// FUNCTION LIST [LIBRARYNAME pattern] [WITHCODE]
func cmdFunctionList(c *Call, args []string) Reply {
	var matches func(string) bool
	withCode := false
	for i := 2; i < len(args); i++ {
		switch {
		case !withCode && is(args[i], "withcode"):
			withCode = true
		case matches == nil && is(args[i], "libraryname"):
			i++
			require(i < len(args), Error("ERR library name argument was not given"))
			matches = c.globArg(strings.ToLower(args[i]))
		default:
			fail(Error("ERR Unknown argument " + clip(args[i], 128)))
		}
	}
	list := c.list(0)
	for _, library := range c.libraries() {
		if matches != nil && !matches(lower(library.Key)) {
			continue
		}
		functions := Array()
		for _, fn := range c.functionsOf(c.compile(library.Value, true)) {
			functions.Items = append(functions.Items, fn.describe())
		}
		r := Map(Bulk("library_name"), Bulk(library.Key), Bulk("engine"), Bulk("LUA"), Bulk("functions"), functions)
		if withCode {
			r.Items = append(r.Items, Bulk("library_code"), Bulk(library.Value))
		}
		list.add(r)
	}
	return list.array()
}

// FUNCTION STATS
func cmdFunctionStats(c *Call, _ []string) Reply {
	index := c.lookupIn(record.Code, functionIndex)
	counts := Map(Bulk("libraries_count"), Int(index.Tree(treeLibraries).Len()), Bulk("functions_count"), Int(index.Tree(treeFunctions).Len()))
	return Map(Bulk("running_script"), Nil, Bulk("engines"), Map(Bulk("LUA"), counts))
}

// FUNCTION DUMP
func cmdFunctionDump(c *Call, _ []string) Reply {
	var sources []string
	for _, library := range c.libraries() {
		sources = append(sources, library.Value)
	}
	return Bulk(dumpLibraries(sources))
}

// FUNCTION RESTORE payload [FLUSH | APPEND | REPLACE]
func cmdFunctionRestore(c *Call, args []string) Reply {
	require(len(args) <= 4, errSubcommandSyntax(args))
	policy := "append"
	if len(args) == 4 {
		policy = lower(args[3])
	}
	require(policy == "append" || policy == "flush" || policy == "replace",
		Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."))
	sources := restoreLibraries(args[2])
	if policy == "flush" {
		c.lookupIn(record.Code, functionIndex).Delete()
	}
	for _, source := range sources {
		name := c.compile(source, true).library
		require(!c.dropLibrary(name) || policy == "replace", Errorf("ERR Library %s already exists", name))
	}
	for _, source := range sources {
		c.addLibrary(c.compile(source, true))
	}
	return OK
}
