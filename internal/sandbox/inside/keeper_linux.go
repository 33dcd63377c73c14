package inside

import (
	"cmp"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// keep mounts each overlay of a Box once, and hands out views of that mount
// until the Runtime hangs up. Two mounts with one upper layer would each miss
// what the other writes.
func keep(w Wire) {
	private := failed("mount", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	mounted := map[string]bool{}
	for {
		var o Overlay
		if _, err := w.Receive(&o); err != nil {
			return
		}
		err := private
		if err == nil && !mounted[o.Layer] {
			err = failed("overlay "+o.Lower, o.mount())
		}
		if mounted[o.Layer] = err == nil; err != nil {
			w.answer(nil, err)
		} else {
			w.answer(clone(o.merged(), inert))
		}
	}
}

func (o Overlay) merged() string { return o.Layer + "/merged" }

func (o Overlay) mount() error {
	upper, work, mask := o.Layer+"/upper", o.Layer+"/work", o.Layer+"/mask"
	for _, dir := range []string{upper, work, o.merged()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	lower := []string{o.Lower}
	if info, err := os.Stat(o.Lower); err != nil {
		lower[0] = o.merged() // which is empty
	} else if err := os.Chmod(upper, info.Mode().Perm()|0o700); err != nil {
		return err
	}
	if o.Without != nil {
		if err := whiteOut(mask, o.Without); err != nil {
			return err
		}
		lower = []string{mask, lower[0]}
	}
	options := []string{"userxattr", "volatile"}
	for name, dirs := range map[string][]string{"lowerdir": lower, "upperdir": {upper}, "workdir": {work}} {
		for i, dir := range dirs {
			fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			dirs[i] = "/proc/self/fd/" + strconv.Itoa(fd) // a path may hold commas and colons
		}
		options = append(options, name+"="+strings.Join(dirs, ":"))
	}
	// Without volatile, unmounting flushes the whole disk that holds the upper
	// layer. The mark that it leaves would refuse the next mount.
	if err := os.RemoveAll(work + "/work"); err != nil {
		return err
	}
	return unix.Mount("overlay", o.merged(), "overlay", 0, strings.Join(options, ","))
}

// whiteOut makes dir a layer that hides the named files of those below it.
func whiteOut(dir string, names []string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, name := range names {
		if err := cmp.Or(os.MkdirAll(path.Dir(dir+name), 0o700), unix.Mknod(dir+name, unix.S_IFCHR, 0)); err != nil {
			return err
		}
	}
	return nil
}
