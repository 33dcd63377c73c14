package workcopy_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"free4chat-agent/runtime/workcopy"
)

// inNamespace runs the test again in a child that may mount, and reports
// whether this is that child.
func inNamespace(t *testing.T) bool {
	const variable = "WORKCOPY_TEST_NAMESPACE"
	if os.Getenv(variable) != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	child.Env = append(os.Environ(), variable+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := child.CombinedOutput()
	if child.ProcessState == nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("this system forbids user namespaces: %v\n%s", err, out)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// smallDisk returns a file system of its own, and a way to run a step while it
// has next to no room.
func smallDisk(t *testing.T) (disk folder, whileFull func(what string, step func() error)) {
	disk = temp(t)
	if err := syscall.Mount("tmpfs", disk.dir, "tmpfs", 0, "size=8m"); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk.dir, syscall.MNT_DETACH) })
	return disk, func(what string, step func() error) {
		t.Helper()
		var room syscall.Statfs_t
		ok(t, syscall.Statfs(disk.dir, &room))
		ok(t, os.WriteFile(disk.path("ballast"), make([]byte, int(room.Bavail)*int(room.Bsize)-100<<10), 0o600))
		if err := step(); !errors.Is(err, workcopy.ErrNoRoom) {
			t.Fatalf("%s on a full disk: %v", what, err)
		}
		disk.write(files{"ballast": gone})
	}
}

func TestAFullDiskIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	if !inNamespace(t) {
		return
	}
	large := func(line string) string { return strings.Repeat(line+"\n", 100_000) }
	projects, projectFull := smallDisk(t)
	home, homeFull := smallDisk(t)
	project := projects.in("shop").init().write(files{"a": "a\n", "large": large("1")}).commit()
	b := bench{folder: project, tb: t, config: workcopy.Config{Dir: project.dir, Home: home.path("copies")}}.again()

	homeFull("Copy", func() error { _, err := b.Copy(t.Context(), "a", workcopy.Options{}); return err })
	k := b.task("a")
	k.write(files{"a": "work\n", "new": large("2")})
	homeFull("Read", func() error { _, err := k.Read(t.Context()); return err })
	r := k.edit(nil)

	before, m := b.write(files{"later": large("3")}).read(), b.merge(r)
	projectFull("Apply", func() error { return b.Apply(t.Context(), m, "x") })
	equal(t, "the project", b.read(), before)
	equal(t, "it landed", b.Landed("x"), false)

	homeFull("Rebase", func() error { _, err := k.Rebase(t.Context()); return err })
	equal(t, "the Change", k.edit(nil).Digest, r.Digest)
	ok(t, b.Apply(t.Context(), m, "x"))
	equal(t, "the project", names(b.read()), []string{"a", "large", "later", "new"})

	b.age()
	b.merge(k.edit(files{"new": "short\n"})) // the store now has all that Reset needs
	homeFull("Reset", func() error { return k.Reset(t.Context(), workcopy.Revision{}) })
	equal(t, "nothing differs once the move is finished", k.edit(nil).Empty(), true)
	equal(t, "the copy", k.read(), b.read())
}
