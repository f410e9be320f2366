package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"

	"cistern/internal/resp/respwire"
)

type execCmd struct {
	tenantFlag
	Raw     *bool    `negatable:"" help:"Print bare values, one a line. This is the default when the output is not a terminal."`
	Command []string `arg:"" optional:"" passthrough:"partial" help:"A command and its arguments. Flags go before it."`
}

func (*execCmd) Help() string {
	return `With no command, it reads one from each line of standard input, quoted as for redis-cli, and on a terminal it prompts. It fails if any reply is an error. Examples:

  cistern exec --tenant acme SET greeting hello EX 60
  cistern exec --tenant acme --json ZRANGE board -inf +inf BYSCORE
  cistern exec --tenant acme < commands.txt`
}

// maxCommandLine bounds a line of standard input.
const maxCommandLine = 64 << 20

func (c *execCmd) Run(ctx context.Context, a *app) error {
	// The parser's copy of the arguments has lost any bytes that are not UTF-8.
	args := a.args[len(a.args)-len(c.Command):]
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	} else if flag := lateFlag(args); flag != "" {
		return usageError(flag + " goes before the command; if it is an argument, put -- before the command")
	}
	t, _, err := a.tenant(ctx, c.Tenant)
	if err != nil {
		return err
	}
	s := &session{tenant: t, out: bufio.NewWriter(a.stdout), format: writeRaw}
	switch {
	case a.JSON:
		s.format = writeResult
	case c.Raw == nil && isTerminal(a.stdout), c.Raw != nil && !*c.Raw:
		s.format = writeFormatted
	}
	switch fd, interactive := terminal(a.stdin); {
	case len(args) > 0:
		err = s.send(ctx, args)
	case interactive && isTerminal(a.stdout):
		return prompt(ctx, a, s, fd)
	default:
		err = readCommands(ctx, a.input(ctx), s)
	}
	if err := errors.Join(err, s.finish(ctx)); err != nil {
		return err
	}
	if s.failed {
		return errReported
	}
	return nil
}

// lateFlag finds, among a command's arguments, what looks meant to choose where it runs.
// Taken for data, "DEL k -t acme" would delete three keys of the default tenant.
func lateFlag(args []string) string {
	for i, arg := range args {
		name, _, hasValue := strings.Cut(arg, "=")
		if (name == "-t" || name == "--tenant" || name == "--store") && (hasValue || i < len(args)-1) {
			return name
		}
	}
	return ""
}

// readCommands runs lines up to the first that cannot be split. Those that have arrived together are one batch.
func readCommands(ctx context.Context, r io.Reader, s *session) error {
	in := bufio.NewReaderSize(r, 64<<10)
	for number := 1; ; number++ {
		if waiting, _ := in.Peek(in.Buffered()); bytes.IndexByte(waiting, '\n') < 0 {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
		var line []byte
		end := bufio.ErrBufferFull
		for errors.Is(end, bufio.ErrBufferFull) {
			var part []byte
			part, end = in.ReadSlice('\n')
			if line = append(line, part...); len(line) > maxCommandLine {
				return fmt.Errorf("line %d is longer than the limit of %d bytes; the lines before it were run", number, maxCommandLine)
			}
		}
		if end != nil && !errors.Is(end, io.EOF) {
			return end
		}
		args, balanced := respwire.AppendWords(nil, bytes.TrimPrefix(line, []byte("\ufeff")))
		if !balanced {
			return fmt.Errorf("line %d has unbalanced quotes; the lines before it were run", number)
		}
		if isQuit(args) {
			return nil
		}
		if err := s.send(ctx, args); err != nil || end != nil {
			return err
		}
	}
}

func isQuit(args []string) bool {
	return len(args) == 1 && (strings.EqualFold(args[0], "quit") || strings.EqualFold(args[0], "exit"))
}

// prompt runs commands typed at a terminal, with editing and history.
func prompt(ctx context.Context, a *app, s *session, fd int) error {
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.input(ctx), a.stdout}, "")
	for ctx.Err() == nil {
		if editor.SetPrompt(s.tenant.Name() + "> "); s.inMulti {
			editor.SetPrompt(s.tenant.Name() + "(TX)> ")
		}
		line, err := readLine(editor, fd)
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(a.stdout)
			return nil
		} else if err != nil {
			return err
		}
		args, balanced := respwire.AppendWords(nil, []byte(line))
		if !balanced {
			a.note("The quotes are unbalanced.")
		} else if isQuit(args) {
			return nil
		} else if err := errors.Join(s.send(ctx, args), s.flush(ctx)); err != nil {
			a.complain(err)
		}
	}
	return errReported
}

// readLine has the terminal raw only while a line is typed, so that Ctrl-C interrupts a command.
func readLine(editor *term.Terminal, fd int) (line string, err error) {
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, before)) }()
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // ReadLine reports a terminal that cannot be written to
	}
	return editor.ReadLine()
}
