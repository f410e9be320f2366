// Package dirstore keeps a store in a directory of a local file system. It
// survives crashes, and several processes may use it at once.
//
// A plain object is a file, written aside and renamed into place. A register is
// a folder that holds two logs, of which one is current; format.go describes
// them. Its usual Swap is one write and one flush into space that was written
// before, so the file system has no metadata to commit, and its usual Load is
// one small read.
package dirstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cistern/snapshot/store"
)

const (
	// reserved marks the store's own files, and appears in no object's name.
	reserved       = "@"
	registerSuffix = reserved + "register"
	scratchFolder  = reserved + "scratch"
	// scratchLife is the age at which a file in scratchFolder is taken for a crash's leavings.
	scratchLife = time.Hour
)

type directory struct {
	root      string
	registers openRegisters
}

// Open returns the store in the directory at path, which its first write creates.
func Open(path string) (store.Store, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, not a store's directory", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, classify(err)
	}
	d := &directory{root: root}
	d.sweep()
	return d, nil
}

// sweep removes what crashes left half-written. A failure only leaves it for next time.
func (d *directory) sweep() {
	scratch := filepath.Join(d.root, scratchFolder)
	entries, _ := os.ReadDir(scratch)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > scratchLife {
			_ = os.RemoveAll(filepath.Join(scratch, e.Name()))
		}
	}
}

func (d *directory) Local() bool { return true }

func (d *directory) path(name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil || name == "." || strings.Contains(name, reserved) {
		return "", fmt.Errorf("%w: %q is not a valid object name", store.ErrDenied, name)
	}
	return filepath.Join(d.root, local), nil
}

func classify(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return err
}

func (d *directory) Get(_ context.Context, name string, r store.Range) ([]byte, error) {
	path, err := d.path(name)
	if err != nil {
		return nil, err
	}
	// The flag means nothing to a file, but saves the four calls with which package os sets and clears it.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, store.ErrNotFound)
	} else if err != nil {
		return nil, classify(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	start, end := r.Within(info.Size())
	body := make([]byte, end-start)
	if _, err := f.ReadAt(body, start); err != nil {
		return nil, err
	}
	return body, nil
}

func (d *directory) Put(_ context.Context, name string, body []byte) error {
	path, err := d.path(name)
	if err != nil {
		return err
	}
	return d.publish(path, func(draft string) error {
		return createFile(draft, func(f *os.File) error {
			_, err := f.Write(body)
			return err
		})
	})
}

func (d *directory) Delete(_ context.Context, names ...string) error {
	for _, name := range names {
		path, err := d.path(name)
		if err != nil {
			return err
		}
		if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) {
			err = d.removeRegister(name, path+registerSuffix)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return classify(err)
		}
	}
	return nil
}

func (d *directory) List(ctx context.Context, dir string) ([]store.Info, error) {
	path := d.root
	if dir != "" {
		var err error
		if path, err = d.path(strings.TrimSuffix(dir, "/")); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, classify(err)
	}
	infos := make([]store.Info, 0, len(entries))
	for _, e := range entries {
		info, err := d.describe(ctx, dir, filepath.Join(path, e.Name()))
		if err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, classify(err)
		}
	}
	return infos, nil
}

// describe returns fs.ErrNotExist for an entry that is no object and holds none.
func (d *directory) describe(ctx context.Context, dir, path string) (store.Info, error) {
	name, isRegister := strings.CutSuffix(filepath.Base(path), registerSuffix)
	if strings.Contains(name, reserved) {
		return store.Info{}, fs.ErrNotExist
	}
	if isRegister {
		size, err := d.registerSize(ctx, dir+name)
		if errors.Is(err, store.ErrDamaged) {
			err = nil // it is there all the same, and Load will say more
		}
		return store.Info{Name: name, Size: size}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return store.Info{}, err
	}
	if !info.IsDir() {
		return store.Info{Name: name, Size: info.Size()}, nil
	}
	return store.Info{Name: name + "/"}, findObject(path)
}

// findObject returns fs.ErrNotExist if there are only empty folders under path.
func findObject(path string) error {
	result := fs.ErrNotExist
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && (!e.IsDir() || strings.HasSuffix(name, registerSuffix)) {
			result = nil
			return fs.SkipAll
		}
		return err
	})
	if err != nil {
		return err
	}
	return result
}
