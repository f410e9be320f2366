// Cistern is the operator's command line. It works straight on a store, beside
// any number of servers and functions, with the authority of whoever can reach
// that store.
//
// Each command is a struct in a file of its own, listed in commands, with a
// method Run(context.Context, *app) error and, for its examples, Help() string.
// Data goes to standard output and everything else to standard error.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type command struct {
	name, group string
	grammar     any
	help        string
}

func commands() []command {
	return []command{
		{"tenant", "tenants", new(tenantCmd), "Create, inspect, change, clone and delete tenants."},
		{"token", "tenants", new(tokenCmd), "Create, list and revoke a tenant's tokens."},
		{"deploy", "tenants", new(deployCmd), "Put a tenant on AWS, or upgrade one or all."},
		{"exec", "data", new(execCmd), "Run Redis commands straight against the store."},
		{"import", "data", new(importCmd), "Copy a live Redis, an RDB file or JSON Lines into a tenant."},
		{"export", "data", new(exportCmd), "Write one moment of a tenant as JSON Lines."},
		{"checkpoint", "data", new(checkpointCmd), "Keep moments of a tenant's data, and go back to them."},
		{"check", "care", new(checkCmd), "Verify stored objects, and name any that are damaged."},
		{"doctor", "care", new(doctorCmd), "Check a store's conditional writes, permissions and clock."},
		{"codecs", "care", new(codecsCmd), "Try zstd and lz4 on a tenant's own data."},
		{"maintain", "care", new(maintainCmd), "Remove expired keys, merge, and collect garbage now."},
		{"usage", "care", new(usageCmd), "Show what tenants used and what it cost."},
		{"cost", "care", new(costCmd), "Estimate the bill for a workload that has not run yet."},
		{"demo", "care", new(demoCmd), "Create a tenant with usage for the dashboard to show."},
		{"completion", "", new(completionCmd), "Print the script that completes this program in a shell."},
	}
}

var groups = kong.Groups{"tenants": "Tenants:", "data": "Data:", "care": "Care and cost:"}

const description = `Operate Cistern's tenants, in a directory or in S3.

  cistern tenant create acme
  cistern exec --tenant acme SET greeting hello
  cistern import --tenant acme redis://localhost:6379
  cistern tenant list --store s3://my-bucket/cistern

Every flag can also be set as CISTERN_<FLAG>. The exit status is 0 for success, 1 for failure, 2 for wrong usage and 130 when interrupted.`

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// usageError is a mistake in the command line that the parser cannot see.
type usageError string

func (e usageError) Error() string { return string(e) }

// exit is the panic with which the parser leaves after printing help.
type exit int

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	// A closed pipe must be an error, so that an export still removes its checkpoint.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (status int) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case exit:
			status = int(p)
		default:
			panic(p)
		}
	}()
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:len(args):len(args)], "--help")
	}
	a := &app{args: args, stdin: stdin, stdout: stdout, stderr: stderr}
	defer a.close()
	parser := newParser(&a.globals, args[0], kong.Writers(stdout, stderr), kong.BindTo(ctx, (*context.Context)(nil)))
	completeLine(parser)
	parsed, err := parser.Parse(args)
	if err != nil {
		a.complain(err)
		a.note("See %q.", helpFor(err))
		return exitUsage
	}
	err = parsed.Run(a)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) && !errors.Is(err, syscall.EPIPE) {
		a.complain(err)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return exitFailed
}

// newParser returns a parser for a line that starts with the word first. Building one is
// most of a short command's work, so it has only the command of that name, if there is one.
func newParser(flags *globals, first string, options ...kong.Option) *kong.Kong {
	wanted := commands()
	if i := slices.IndexFunc(wanted, func(c command) bool { return c.name == first }); i >= 0 {
		wanted = wanted[i : i+1]
	}
	for _, c := range wanted {
		options = append(options, kong.DynamicCommand(c.name, c.help, c.group, c.grammar))
	}
	return kong.Must(flags, append(options, kong.Name("cistern"), kong.Description(description), groups,
		kong.DefaultEnvars("CISTERN"), kong.Vars{"version": version()}, kong.Exit(func(status int) { panic(exit(status)) }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 110}))...)
}

// helpFor returns the command that explains the one that could not be parsed.
func helpFor(err error) string {
	if bad, ok := errors.AsType[*kong.ParseError](err); ok && bad.Context.Selected() != nil {
		return "cistern " + bad.Context.Selected().Path() + " --help"
	}
	return "cistern --help"
}

// credentials finds the user and password of a URL, which a message about a misplaced argument may quote.
var credentials = regexp.MustCompile(`:/+.*@`)

func hideCredentials(s string) string { return credentials.ReplaceAllString(s, "://***@") }

func (a *app) complain(err error) {
	fmt.Fprintln(a.stderr, "cistern:", printable(hideCredentials(strings.TrimPrefix(err.Error(), "ERR ")), "\n"))
}
