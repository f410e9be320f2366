package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize/english"

	"cistern/internal/transfer"
	"cistern/internal/transfer/piece"
)

type importView struct {
	Complete bool   `json:"complete"`
	Error    string `json:"error,omitzero"`
	transfer.Report
	Missed  missList `json:"missed,omitzero"`
	stopped bool
}

func (v *importView) storedNothing() bool { return v.Counts == transfer.Counts{} && v.Unsure == 0 }

func (v *importView) write(w io.Writer, tenant string) {
	switch missed := v.NotStored + v.Unsure; {
	case !v.stopped:
		fmt.Fprintf(w, "Imported %s into tenant %s.\n", describe(v.Counts), tenant)
	case v.storedNothing():
		fmt.Fprintln(w, "Nothing was stored.")
	default:
		fmt.Fprintf(w, "Stored %s in tenant %s: all of the source but the %d below.\n", describe(v.Counts), tenant, missed)
		for _, m := range v.Missed.First {
			if m.Unsure {
				fmt.Fprintf(w, "  may have been stored: %s\n", m.Place)
			} else {
				fmt.Fprintf(w, "  not stored: %s\n", m.Place)
			}
		}
		if v.Missed.File != "" {
			fmt.Fprintf(w, "All %d are listed in %s\n", missed, v.Missed.File)
		}
		defer fmt.Fprintln(w, "It is safe to run the import again.")
	}
	if v.Expired > 0 {
		fmt.Fprintf(w, "Left out %s that had expired.\n", count(v.Expired, "key"))
	}
	writeOmissions(w, v.Omitted)
}

func writeOmissions(w io.Writer, omitted []piece.Omission) {
	for _, o := range omitted {
		fmt.Fprintf(w, "Left out: %s (%d)", o.What, o.Count)
		separator := ": "
		for _, key := range o.Keys {
			fmt.Fprint(w, separator, key.Quote())
			separator = ", "
		}
		fmt.Fprintln(w)
	}
}

func describe(c transfer.Counts) string {
	text := count(c.Keys, "key")
	if c.Scripts > 0 {
		text += ", " + count(c.Scripts, "script")
	}
	if c.Functions > 0 {
		text += ", " + english.Plural(int(c.Functions), "function library", "function libraries")
	}
	return text
}

// missList keeps the first few misses of an import and, if there are more, all of them in a file.
type missList struct {
	First []transfer.Miss `json:"first"`
	File  string          `json:"file,omitzero"`

	file *os.File
	out  *bufio.Writer
	err  error
}

const missesShown = 20

func (l *missList) add(m transfer.Miss) {
	if len(l.First) < missesShown {
		l.First = append(l.First, m)
		return
	}
	if l.file == nil && l.err == nil {
		if l.file, l.err = os.CreateTemp("", "cistern-not-stored-*.jsonl"); l.err == nil {
			l.out = bufio.NewWriter(l.file)
		}
		for _, first := range l.First {
			l.add(first)
		}
	}
	if l.err == nil {
		l.err = writeJSON(l.out, m)
	}
}

// close completes the list, or drops it if it is just all of the source.
func (l *missList) close(drop bool) error {
	if l.file != nil {
		if l.err = cmp.Or(l.err, l.out.Flush(), l.file.Close()); drop || l.err != nil {
			os.Remove(l.file.Name())
		} else {
			l.File = l.file.Name()
		}
	}
	if drop {
		*l = missList{}
	} else if l.err != nil {
		return fmt.Errorf("listing what was not stored: %w", l.err)
	}
	return nil
}
