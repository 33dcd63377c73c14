package inside

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = unix.MOUNT_ATTR_RDONLY | inert
	// blank is an empty file to cover others with.
	blank = "/dev/.hidden"
)

// setUp builds the sandbox's file system and network.
//
// It takes hold of every source first, and lets go of the machine's root before
// it touches any target. So no link that an earlier program left in a folder
// that lasts can lead a step outside.
func setUp(plan Plan, w Wire) error {
	steps := append(devices(), plan.Steps...)
	sources := make([]*os.File, len(steps))
	var err error
	for i, s := range steps { // all of them before any failure, so that the sender is never cut off
		if s.Op == Receive {
			if sources[i], err = w.Receive(new(Result)); err != nil {
				return err
			}
		}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return failed("mount", err)
	}
	for i, s := range steps {
		if s.Op == BindReadOnly || s.Op == BindWritable {
			if sources[i], err = s.source(); err != nil {
				return failed("show "+s.Source, err)
			}
		}
	}
	proc, err := newProc() // the kernel allows that only while the machine's own is in sight
	if err != nil {
		return failed("mount /proc", err)
	}
	if err := leaveRoot(); err != nil {
		return failed("change the root", err)
	}
	frozen := []string{"/"}
	for i, s := range steps {
		if err := s.apply(sources[i]); err != nil {
			return failed("show "+s.Path, err)
		}
		if s.Op == Cover {
			frozen = append(frozen, s.Path)
		}
	}
	err = cmp.Or(
		failed("mount /dev/pts", mountNew("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")),
		failed("mount /proc", Step{Op: Receive, Path: "/proc"}.apply(proc)),
		failed("raise the loopback", raiseLoopback()),
	)
	if err == nil {
		err = failed("protect /proc", protectKernel())
	}
	for _, path := range frozen {
		err = cmp.Or(err, failed("protect "+path, unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: readOnly})))
	}
	return err
}

func devices() []Step {
	steps := []Step{{Op: Write, Path: blank}, {Op: Memory, Path: "/dev/shm"}}
	for name := range strings.FieldsSeq("null zero full random urandom tty") {
		steps = append(steps, Step{Op: BindReadOnly, Path: "/dev/" + name, Source: "/dev/" + name})
	}
	for name, to := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		steps = append(steps, Step{Op: Symlink, Path: "/dev/" + name, Source: to})
	}
	return steps
}

func (s Step) source() (*os.File, error) {
	var attributes uint64
	if s.Op == BindReadOnly || path.Dir(s.Source) == "/dev" { // a device is written all the same, but keeps its mode
		attributes = unix.MOUNT_ATTR_RDONLY
	}
	if path.Dir(s.Source) != "/dev" { // a device that is named by itself works
		attributes |= inert
	}
	return clone(s.Source, attributes)
}

// clone returns a mount of path, with all below it, that is not attached anywhere.
func clone(path string, attributes uint64) (*os.File, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

func attach(mount *os.File, path string) error {
	defer mount.Close()
	return unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// bindReadOnly shows one path of the sandbox at another, or at itself.
func bindReadOnly(source, path string) error {
	mount, err := clone(source, readOnly)
	if err != nil {
		return err
	}
	return attach(mount, path)
}

func mountNew(kind, path string, flags uintptr, options string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return unix.Mount(kind, path, kind, flags, options)
}

func mountMemory(path, mode string) error {
	return mountNew("tmpfs", path, unix.MS_NOSUID|unix.MS_NODEV, "mode="+mode)
}

func newProc() (*os.File, error) {
	context, err := unix.Fsopen("proc", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, inert|unix.MOUNT_ATTR_NOEXEC)
	return os.NewFile(uintptr(fd), "proc"), err
}

// leaveRoot makes an empty folder the root.
func leaveRoot() error {
	const anywhere = "/dev"
	if err := mountMemory(anywhere, "0755"); err != nil {
		return err
	}
	if err := unix.Chdir(anywhere); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return cmp.Or(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

func (s Step) apply(source *os.File) error {
	if err := s.makeFolder(path.Dir(s.Path)); err != nil {
		return err
	}
	switch s.Op {
	case Symlink:
		if to, _ := os.Readlink(s.Path); to != s.Source {
			_ = os.RemoveAll(s.Path) // of an earlier run
		}
		return unlessThere(os.Symlink(s.Source, s.Path))
	case Write, WriteOnce:
		return s.write()
	case Memory:
		if err := s.makeFolder(s.Path); err != nil {
			return err
		}
		return mountMemory(s.Path, "1777")
	case Cover:
		if info, err := os.Lstat(s.Path); err == nil && !info.IsDir() {
			return bindReadOnly(blank, s.Path)
		}
		return mountMemory(s.Path, "0755")
	}
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if err := s.make(s.Path, info.IsDir()); err != nil {
		return err
	}
	return attach(source, s.Path)
}

func (s Step) makeFolder(dir string) error {
	if dir == "/" {
		return nil
	}
	if err := s.makeFolder(path.Dir(dir)); err != nil {
		return err
	}
	return s.make(dir, true)
}

// make sees to it that a folder or a file is at path, and no link.
func (s Step) make(path string, folder bool) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case folder && info.IsDir(), !folder && info.Mode().IsRegular(), !folder && !s.Own && info.Mode()&(fs.ModeSymlink|fs.ModeDir) == 0:
		return nil
	case !s.Own:
		return unix.ENOTDIR
	default:
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if folder {
		return unlessThere(unix.Mkdir(path, 0o755))
	}
	return unlessThere(unix.Mknod(path, unix.S_IFREG|0o600, 0))
}

// unlessThere forgives that another program of the Box, also starting, was first.
func unlessThere(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// write leaves a file alone that is as it should be, since another program of
// the Box may be reading it.
func (s Step) write() error {
	if err := s.make(s.Path, false); err != nil {
		return err
	}
	if old, _ := os.ReadFile(s.Path); bytes.Equal(old, s.Data) || s.Op == WriteOnce && len(old) > 0 {
		return nil
	}
	return os.WriteFile(s.Path, s.Data, 0o600)
}

// protectKernel takes from root what it could do to the machine merely as the
// owner of files: those of /proc, and those of a control group mounted anew.
// The covers also keep a nested sandbox from mounting a /proc without them.
func protectKernel() error {
	var kernel unix.Stat_t
	if err := unix.Stat("/proc/sys", &kernel); err != nil || int(kernel.Uid) != unix.Getuid() {
		return err
	}
	if err := os.WriteFile("/proc/sys/user/max_cgroup_namespaces", []byte("0"), 0); err != nil {
		return err
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		path := "/proc/" + entry.Name()
		info, statErr := entry.Info()
		switch {
		case statErr != nil || entry.Name() == "1" || entry.Type() == fs.ModeSymlink:
		case !info.IsDir() && (info.Mode()&0o004 == 0 || entry.Name() == "keys"):
			err = cmp.Or(err, bindReadOnly(blank, path))
		default:
			err = cmp.Or(err, bindReadOnly(path, path))
		}
	}
	return err
}
