package engine

import (
	"strings"
	"sync"

	"cistern/engine/lua"
)

// The budgets of a script, and of all the scripts in a batch. See package lua.
const (
	maxScriptSteps  = 400_000_000
	maxBatchSteps   = 1_000_000_000
	maxScriptMemory = 128 << 20
	maxScriptItems  = 1 << 20 // in one command's reply

	// What a command that a script calls costs, and each item that the command visits.
	commandSteps = 200
	visitSteps   = 20
)

var (
	errScriptSteps  = Errorf("ERR script ran past the limit of %d steps, and was stopped and undone", maxScriptSteps)
	errScriptMemory = Errorf("ERR script allocated more than the limit of %d bytes, and was stopped and undone", maxScriptMemory)
	errBatchSteps   = Errorf("ERR the batch's scripts ran past the limit of %d steps, and this one was undone; send fewer at a time", maxBatchSteps)
	errScriptWrites = Error("ERR Can not execute a script with write flag using *_ro command.")
)

// passOver charges for reading or building so many bytes other than by iterating
// over a tree, which counts its own visits. See record.DB.Visits.
func (c *Call) passOver(bytes int) { c.db.Visits += bytes / 64 }

// sandbox is a Lua state with the redis library, and the script that it is running.
type sandbox struct {
	*lua.State
	// The globals of a script, of a function, and of a library while it registers its functions.
	scriptGlobals, functionGlobals, libraryGlobals *lua.Table
	scriptRun
	args []string // reused for each command
}

type scriptRun struct {
	c               *Call
	readOnly, wrote bool
	resp3           bool // redis.setresp(3) was called
	functions       []libraryFunction
	// What the Call had before the script.
	outerRESP3    bool
	outerMaxReply int
}

var sandboxes = sync.Pool{New: func() any { return newSandbox() }}

// openSandbox returns a sandbox with fresh budgets. The caller defers close.
func (c *Call) openSandbox() *sandbox {
	b := sandboxes.Get().(*sandbox)
	b.scriptRun = scriptRun{c: c, outerRESP3: c.resp3, outerMaxReply: c.maxReply}
	// What a script reads is bounded by its memory, not by what its caller can be sent.
	c.maxReply = maxScriptMemory / 2
	b.Begin(min(maxScriptSteps, maxBatchSteps-c.scriptSteps), maxScriptMemory, c.Rand)
	b.Pause = c.Pause
	return b
}

func (b *sandbox) close() {
	c := b.c
	c.resp3, c.maxReply = b.outerRESP3, b.outerMaxReply
	c.scriptSteps += b.Reset()
	b.SetField(b.scriptGlobals, "KEYS", lua.Bool(false))
	b.SetField(b.scriptGlobals, "ARGV", lua.Bool(false))
	b.scriptRun = scriptRun{}
	sandboxes.Put(b)
}

func (b *sandbox) exhausted(budget lua.Budget) {
	require(budget != lua.Memory, errScriptMemory)
	require(b.c.scriptSteps <= maxBatchSteps-maxScriptSteps, errBatchSteps)
	fail(errScriptSteps)
}

// admit applies a script's flags, which declare up front whether it may write.
func (b *sandbox) admit(flags scriptFlags, readOnly bool) {
	c := b.c
	if flags&flagDeclared != 0 && flags&flagNoWrites == 0 {
		require(!readOnly, errScriptWrites)
		require(flags&flagAllowOOM != 0 || c.Quota == 0 || c.Eviction != EvictNone || c.db.Totals().Used() <= c.Quota, errOOM)
	}
	b.readOnly = readOnly || flags&flagNoWrites != 0
}

func (c *Call) runScript(s *script, readOnly bool, keys, args []string) Reply {
	b := c.openSandbox()
	defer b.close()
	b.admit(s.flags, readOnly)
	b.Globals = b.scriptGlobals
	b.SetField(b.Globals, "KEYS", b.stringList(keys))
	b.SetField(b.Globals, "ARGV", b.stringList(args))
	return b.run(s.digest, b.Load(s.program))
}

// run calls a script or a function. An error is its reply, and what it wrote before that stays.
func (b *sandbox) run(name string, fn lua.Value, args ...lua.Value) Reply {
	v, err := b.Call(fn, args...)
	if err != nil {
		return Errorf("%s script: %s, on @%s:%d.", strings.TrimRight(b.errorText(err), "\r\n"), name, err.Source, err.Line)
	}
	return b.toReply(v, 0)
}

func (b *sandbox) errorText(err *lua.Error) string {
	t := err.Value.Table()
	if t == nil {
		return "ERR " + clip(b.Describe(err.Value), MaxString)
	}
	if text, ok := b.ToString(b.Field(t, "err")); ok {
		return clip(text, MaxString)
	}
	return "ERR unknown error"
}

func (b *sandbox) stringList(list []string) lua.Value {
	t := b.NewTable(len(list), 0)
	for i, s := range list {
		t.Array()[i] = b.Import(s)
	}
	return t.Value()
}

// commandArgs converts the arguments of redis.call, or returns an error's text.
func (b *sandbox) commandArgs(a lua.Args) (args []string, problem string) {
	if len(a) == 0 {
		return nil, "ERR Please specify at least one argument for this redis lib call"
	}
	args, size := b.args[:0], 0
	for _, v := range a {
		switch v.Kind() {
		case lua.KindString:
			args = append(args, v.Str())
		case lua.KindNumber:
			args = append(args, formatLuaNumber(v.Float()))
		default:
			clear(args)
			return nil, "ERR Lua redis lib command arguments must be strings or integers"
		}
		size += len(args[len(args)-1])
	}
	if cap(args) <= 64 {
		b.args = args
	}
	b.Work(20*len(args) + size/8)
	return args, ""
}

// command runs a command for redis.call or redis.pcall.
func (b *sandbox) command(a lua.Args) Reply {
	args, problem := b.commandArgs(a)
	if problem != "" {
		return Error(problem)
	}
	defer clear(args)
	b.Work(commandSteps)
	cmd, why := Resolve(args)
	switch {
	case cmd == nil && isArityError(why):
		return Error("ERR Wrong number of args calling Redis command from script")
	case cmd == nil:
		return Error("ERR Unknown Redis command called from script")
	case cmd.Flags&NoScript != 0 || cmd.Run == nil:
		return Error("ERR This Redis command is not allowed from script")
	case cmd.Flags&Write != 0 && b.readOnly:
		return Error("ERR Write commands are not allowed from read-only scripts.")
	}
	// A write is held in the log and in the value. Its arguments, which may all be
	// one string, are paid for first, and whatever else it logged afterwards.
	c, paid := b.c, 0
	if cmd.Flags&Grows != 0 {
		for _, arg := range args {
			paid += len(arg)
		}
		b.Alloc(2 * paid)
	}
	logged, visits := len(c.db.Log()), c.db.Visits
	c.resp3 = b.resp3
	reply, wrote := c.exec(cmd, args)
	// Redis lets a script that has written go past maxmemory rather than stop it
	// halfway. A quota cannot be passed, so here the script is undone instead.
	require(!b.wrote || reply.Kind != KindError || reply.Str != errOOM.Str, errOOM)
	b.wrote = b.wrote || wrote
	b.Work(visitSteps * (c.db.Visits - visits))
	if n := len(c.db.Log()) - logged; n > 0 {
		b.Alloc(2*max(n-paid, 0) + 128)
	}
	return reply
}
