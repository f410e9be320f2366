package engine

import "strings"

// Error texts that several families share. One that belongs to a single family lives in its file.
var (
	errSyntax      = Error("ERR syntax error")
	errWrongType   = Error("WRONGTYPE Operation against a key holding the wrong kind of value")
	errNotInteger  = Error("ERR value is not an integer or out of range")
	errNotFloat    = Error("ERR value is not a valid float")
	errNotPositive = Error("ERR value is out of range, must be positive")
	errNoSuchKey   = Error("ERR no such key")
	errBadCursor   = Error("ERR invalid cursor")
	errNumKeys     = Error("ERR numkeys should be greater than 0")
	errTooManyKeys = Error("ERR Number of keys can't be greater than number of args")
	errOOM         = Error("OOM command not allowed when used memory > 'maxmemory'.")

	// ErrExecAbort answers a transaction in which a command could not be queued.
	ErrExecAbort = Error("EXECABORT Transaction discarded because of previous errors.")

	errTimeoutNegative = Error("ERR timeout is negative")
	errTimeoutRange    = Error("ERR timeout is out of range")

	errEmptyCommand = Error("ERR empty command")
	errKeyTooLong   = Errorf("ERR key is longer than the limit of %d bytes", MaxKey)
	errValueTooLong = Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")

	errResultTooLarge = Errorf("ERR the result is larger than the limit of %d bytes that a batch may change", MaxChange)
)

func errArity(name string) Reply {
	return Errorf("ERR wrong number of arguments for '%s' command", name)
}

func isArityError(r Reply) bool { return strings.HasPrefix(r.Str, "ERR wrong number") }

// errSubcommandSyntax answers a subcommand whose options make no sense.
func errSubcommandSyntax(args []string) Reply {
	return Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], strings.ToUpper(args[0]))
}

// ErrNoPermission answers a command that a read-only token may not run.
func ErrNoPermission(name string) Reply {
	return Errorf("NOPERM this token is read-only and has no permissions to run the '%s' command", name)
}

func errReplyTooLarge(limit int) Reply {
	return Errorf("ERR reply is larger than the limit of %d bytes; ask for less at a time", limit)
}

func errTooManyItems(limit int) Reply {
	return Errorf("ERR reply is larger than the limit of %d elements; ask for less at a time", limit)
}

func errUnknownCommand(args []string) Reply {
	if len(args) == 1 {
		return Errorf("ERR unknown command '%s'", clip(args[0], 128))
	}
	var quoted strings.Builder
	for _, arg := range args[1:] {
		if quoted.Len() >= 128 {
			break
		}
		quoted.WriteString("'" + clip(arg, 128-quoted.Len()) + "' ")
	}
	return Errorf("ERR unknown command '%s', with args beginning with: %s", clip(args[0], 128), quoted.String())
}

// clip returns what Redis would quote of s in an error: at most n bytes, up to any NUL.
func clip(s string, n int) string {
	s, _, _ = strings.Cut(s[:min(len(s), n)], "\x00")
	return s
}

// failure is the panic with which a handler gives up. See fail.
type failure struct{ reply Reply }

// fail abandons the running command: its changes are undone and r is its reply.
func fail(r Reply) { panic(failure{r}) }

// require fails with r unless ok.
func require(ok bool, r Reply) {
	if !ok {
		fail(r)
	}
}
