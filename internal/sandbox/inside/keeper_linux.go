package inside

import (
	"os"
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
	for _, dir := range []string{Upper(o.Layer), o.Layer + "/work", o.merged()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	lower := o.Lower
	if info, err := os.Stat(lower); err != nil {
		lower = o.merged() // which is empty
	} else if err := os.Chmod(Upper(o.Layer), info.Mode().Perm()|0o700); err != nil {
		return err
	}
	options := []string{"userxattr", "volatile"}
	for name, dir := range map[string]string{"lowerdir": lower, "upperdir": Upper(o.Layer), "workdir": o.Layer + "/work"} {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		options = append(options, name+"=/proc/self/fd/"+strconv.Itoa(fd)) // a path may hold commas and colons
	}
	// Without volatile, unmounting flushes the whole disk that holds the upper
	// layer. The mark that it leaves would refuse the next mount.
	if err := os.RemoveAll(o.Layer + "/work/work"); err != nil {
		return err
	}
	return unix.Mount("overlay", o.merged(), "overlay", 0, strings.Join(options, ","))
}
