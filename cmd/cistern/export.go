package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cistern/internal/transfer"
)

type exportCmd struct {
	tenantFlag
	File       string `arg:"" predictor:"file" help:"The file to write, or - for standard output."`
	Checkpoint string `placeholder:"NAME" help:"Export this checkpoint instead of the present."`
}

func (*exportCmd) Help() string {
	return `Writers may carry on meanwhile. The file appears only once it is complete. Examples:

  cistern export --tenant acme acme.jsonl
  cistern export --tenant acme - | zstd > acme.jsonl.zst`
}

func (c *exportCmd) Run(ctx context.Context, a *app) error {
	t, _, err := a.tenant(ctx, c.Tenant)
	if err == nil && c.Checkpoint != "" {
		t, _, err = a.checkpoint(ctx, c.Tenant, c.Checkpoint)
	}
	if err != nil {
		return err
	}
	a.limitMemory()
	var done transfer.Exported
	write := func(w io.Writer) (err error) {
		bar := a.progress()
		if isTerminal(w) {
			w, bar = &printableJSON{w: w}, nil
		}
		defer bar.end()
		done, err = transfer.Export(ctx, t, c.Checkpoint, w, bar.of("Exporting"))
		return err
	}
	if c.File == "-" || isFile(a.stdout, c.File) {
		err, a.stdout = write(a.stdout), a.stderr
	} else {
		err = writeWhole(c.File, write)
	}
	if done.Leftover != "" {
		a.note("The export's checkpoint %s could not be removed, and will expire in a day.", done.Leftover)
	}
	if err != nil {
		return fmt.Errorf("the export failed: %w", err)
	}
	return a.print(done, func(w io.Writer) {
		fmt.Fprintf(w, "Exported %s of tenant %s, as of %s.\n", describe(done.Counts), c.Tenant, moment(done.Time))
		writeOmissions(w, done.Omitted)
	})
}

// isFile reports whether stream is open on the file at path, as with /dev/stdout.
func isFile(stream io.Writer, path string) bool {
	f, ok := stream.(*os.File)
	if !ok {
		return false
	}
	open, errOpen := f.Stat()
	named, errNamed := os.Stat(path)
	return errOpen == nil && errNamed == nil && os.SameFile(open, named)
}

// writeWhole puts what write makes at path, readable by its owner only, or else
// leaves path as it was. A pipe or device is simply written to.
func writeWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(f), f.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := cmp.Or(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
