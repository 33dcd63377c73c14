package sandbox_test

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/testenv"
)

func TestInsideOnlyTheCopyChanges(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	profile := m.write(".profile", "mine")
	k := m.task("a")
	k.want("pwd; cat README", m.Project+"\ncopied for a")
	k.run("echo edited >" + m.Project + "/README; echo hook >~/.profile; echo x >" + m.root + "/stray")
	if got := read(k.copy+"/README") + read(m.Project+"/README") + read(profile) + read(m.root+"/stray"); got != "edited\noriginalmine" {
		t.Errorf("the copy, the project, the profile and /tmp hold %q", got)
	}
	k.want("cat ~/.profile; ls "+m.root, "hook\nhome") // its own home lasts, and /tmp does not
	k.refuses("test -w /usr", "test -w /etc/passwd", "test -w /", "umount "+m.Project, "mv "+m.Project+" ~/moved")
}

func TestInsideNothingPrivateCanBeRead(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	planted := []string{
		m.write(".ssh/id_ed25519", "key"), m.write(".state/store.db", "state"), m.write("src/other/main.go", "other"),
		m.write(".local/share/keyrings/login", "key"), m.write(".cargo/credentials.toml", "token"), m.write(".gradle/gradle.properties", "token"),
		m.write(m.Project+"/.env", "key"), m.write(m.root+"/elsewhere", "key"), m.write("notes", "key"), m.write("src/other/lib/secret", "other"),
	}
	for _, dir := range []string{"src/other/bin", ".local/bin", ".cargo/bin"} {
		m.write(dir+"/tool", "#!/bin/sh\necho "+dir)
		m.Environ[0] += ":" + m.home + "/" + dir
	}
	m.Environ = append(m.Environ, "SSL_CERT_DIR=/etc/ssl")
	m.Environ[0] += ":" + m.home + ":" + m.home + "/src:" + m.StateDir + ":" + m.root + ":/:."
	other, k := m.task("other"), m.task("a")
	other.run("echo mine >~/diary")
	for _, path := range append(planted, other.copy, m.home+"/diary", k.scratch, "/proc/1/root"+planted[0], "/etc/shadow", "/proc/1/environ") {
		k.refuses("cat " + path + " || ls " + path + "/")
	}
	k.want("~/src/other/bin/tool; ~/.local/bin/tool", "src/other/bin\n.local/bin")
	k.want(`find /etc -type f ! -perm -004 -readable ! -path /etc/passwd ! -path /etc/group 2>/dev/null || true`, "")
}

func TestInsideAShownFolderStillHidesTheStateAndTheProject(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	notes, state := m.write("notes", "shown"), m.write(".state/store.db", "state")
	m.write(m.Project+"/.env", "key")
	m.write(".gitconfig", "[alias]")
	m.write("out/.keep", "")
	m.Read, m.Write = []string{m.home}, []string{m.home + "/out"}
	k := m.task("a")
	k.want("cat "+notes+"; echo made >~/out/file", "shown")
	k.refuses("cat "+state, "cat .env", "echo >"+notes, "echo >~/.state/new")
	if got := read(m.home+"/out/file") + read(m.home+"/.gitconfig"); got != "made\n[alias]" {
		t.Errorf("outside there is %q", got)
	}
}

func TestInsideAStateDirectoryInTheProjectLeavesNoFileInTheCopy(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.StateDir = m.Project + "/.state"
	k := m.task("a")
	k.policy = k.policy.With(sandbox.ReadOnly(m.write(m.StateDir+"/bin/self", "binary")))
	k.want("find .state -type f", ".state/bin/self")
	if left, _ := os.ReadDir(k.copy + "/.state"); len(left) > 0 {
		t.Errorf("the copy holds %v", left)
	}
}

func TestInsideThereIsNoPrivilege(t *testing.T) {
	t.Parallel()
	k := newMachine(t).task("a")
	k.want(`grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2 | sort -u`, "0000000000000000\n1")
	k.want("echo $(ls /dev)", "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero")
	k.want("echo $(ls /proc/self/fd)", "0 1 2 3") // 3 is the folder that ls is reading
	k.want("find /proc/sys/kernel/core_pattern /proc/sys/vm /proc/sysrq-trigger /sys -type f -writable 2>/dev/null || true", "")
	k.refuses("mknod null c 1 3", "mount -t tmpfs none /tmp", "readlink /proc/1/fd/3",
		python(t, "import socket; socket.socket(socket.AF_VSOCK)"),
		// A namespace of its own gives no second, writable view of the kernel.
		`unshare -Urmpf --mount-proc test -w /proc/sys/kernel/core_pattern`)
}

func TestInsideBubblewrapNests(t *testing.T) {
	t.Parallel()
	bwrap, err := os.Stat("/usr/bin/bwrap")
	k := newMachine(t).task("a")
	k.want("unshare -Urmn sh -c 'mount -t tmpfs none /tmp && echo nested'", "nested")
	if err == nil && bwrap.Mode().IsRegular() {
		k.want("bwrap --ro-bind / / --dev /dev --unshare-user --unshare-pid --unshare-net echo nested", "nested")
	}
}

func TestInsideCachesAreWarmAndTheirWritesStayPrivate(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Environ = append(m.Environ, "GRADLE_USER_HOME="+m.root+"/gradle")
	m.write(".config/go/env", "GOCACHE="+m.root+"/go,cache:1\n")
	caches := []string{m.root + "/go,cache:1", m.root + "/gradle/caches"}
	for dir := range strings.FieldsSeq("go/pkg/mod .cache/uv .cache/pip .npm/_cacache .local/share/pnpm/store .cache/yarn .cargo/registry .m2/repository") {
		caches = append(caches, m.home+"/"+dir)
	}
	script := ""
	for _, dir := range caches {
		m.write(dir+"/a/entry", "warm")
		m.write(dir+"/old", "")
		script += "cd " + dir + "; grep -q warm a/entry; echo changed >a/entry; rm old; echo >new; echo >../beside\n"
	}
	k := m.task("a")
	k.run(script)
	for _, dir := range caches {
		if left, _ := os.ReadDir(dir); read(dir+"/a/entry") != "warm" || len(left) != 2 || left[1].Name() != "old" {
			t.Errorf("%s changed: %v", dir, left)
		}
	}
	k.box = sandbox.NewBox(k.scratch, nil) // as after a restart
	k.want("cat ~/.cache/uv/a/entry", "changed")
	m.task("b").want("cat ~/.cache/uv/a/entry", "warm")
}

func TestInsideProgramsOfOneBoxShareAnOverlayWhileTheyRun(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(m.Project+"/node_modules/left-pad/index.js", "pad")
	k := m.task("a")
	k.policy = k.policy.With(sandbox.Overlay(m.Project + "/node_modules"))
	harness := k.start(k.spec("test ! -e node_modules/new; echo ready; read _; cat node_modules/new node_modules/left-pad/index.js >seen"))
	k.run("echo installed >node_modules/new")
	_, _ = harness.Stdin.WriteString("\n")
	if err := harness.Wait(); err != nil || read(k.copy+"/seen") != "installed\npad" || read(m.Project+"/node_modules/new") != "" {
		t.Errorf("the other program saw %q: %v", read(k.copy+"/seen"), err)
	}
}

func TestInsideLinksLeftByAnEarlierRunLeadNoMountAstray(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(".cache/uv/entry", "warm")
	victim := m.write(m.root+"/out/file", "mine")
	m.Write = []string{m.root + "/out"}
	k := m.task("a")
	k.run("mv ~/.cache ~/old; ln -s " + m.root + "/out ~/.cache; ln -sf " + victim + " ~/.gitconfig; rm ~/.m2/settings.xml; mkfifo ~/.m2/settings.xml")
	k.want("cat ~/.cache/uv/entry", "warm")
	if left, _ := os.ReadDir(m.root + "/out"); len(left) != 1 || read(victim) != "mine" {
		t.Errorf("the set-up wrote outside: %v, %q", left, read(victim))
	}
}

func TestInsideRenamesPoolsAndTerminalsWork(t *testing.T) {
	t.Parallel()
	k := newMachine(t).task("a")
	k.want(python(t, `
import multiprocessing, os, socket
os.makedirs("a/d"); os.mkdir("b"); os.rename("a/d", "b/d")
ours, theirs = os.openpty(); os.write(theirs, b"pty")
own = socket.socket(socket.AF_UNIX); own.bind("/tmp/s"); own.listen(); socket.socket(socket.AF_UNIX).connect("/tmp/s")
with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, -2]), os.read(ours, 3).decode())`), "[1, 2] pty")
}

func TestInsideOnlyANamedSocketCanBeReached(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	connect := func(address string) string {
		l, err := net.Listen("unix", address)
		m.must(err)
		t.Cleanup(func() { l.Close() })
		return python(t, `import socket; socket.socket(socket.AF_UNIX).connect("`+strings.Replace(address, "@", `\0`, 1)+`")`)
	}
	k := m.task("a")
	k.policy = k.policy.With(sandbox.ReadOnly(m.StateDir + "/room.sock"))
	k.run(connect(m.StateDir + "/room.sock"))
	k.refuses(connect(m.StateDir+"/daemon.sock"), connect(m.root+"/bus"), connect("@"+m.root), "ls /run/user /var/run/")
}

func TestInsideToolsKeepTheirSettingsButNoCredential(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(".gitconfig", "\ufeff[User]\r\n\tname = Ada\r\n\tsigningkey = SECRET\r\n[http]\r\n\textraHeader = SECRET\r\n")
	m.write(".npmrc", "registry=https://ada:SECRET@npm.test/\n//npm.test/:_authToken=SECRET\n# old SECRET\n_auth = SECRET\nhttps-proxy=http://SECRET\n")
	m.write(".cargo/config.toml", "[source.mirror]\nregistry = \"https://cargo.test\"\n[registry]\ntoken = \"\"\"\nSECRET\"\"\"\n[env]\nDB = \"SECRET\"\n")
	m.write(".config/go/env", "GOPROXY=https://SECRET@go.test\n")
	m.write(".m2/settings.xml", `<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><servers><server><password>SECRET</password></server></servers>
		<mirrors><mirror><url>https://a:SECRET@maven.test</url></mirror></mirrors>
		<profiles><profile><id>p</id><properties><key>SECRET</key></properties></profile></profiles></settings>`)
	m.Environ = append(m.Environ, "HTTPS_PROXY=http://ada:SECRET@proxy.test")
	seen := m.task("a").run("git config user.name; env; find ~ -type f -exec cat {} +")
	for _, kept := range []string{"Ada\n", "https://npm.test", "https://cargo.test", "GOPROXY=https://go.test", "https://maven.test"} {
		if !strings.Contains(seen, kept) || strings.Contains(seen, "SECRET") {
			t.Fatalf("want %q and no secret in:\n%s", kept, seen)
		}
	}
}

func TestInsideToolchainsBringWhatTheyWereInstalledWith(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	const script = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../data\""
	for name, root := range map[string]string{"venv": "tools/env", "npm": "prefix/lib/node_modules/tool"} {
		m.write(root+"/data", name)
		m.must(os.MkdirAll(m.home+"/.local/bin", 0o755))
		m.must(os.Symlink(m.write(root+"/bin/"+name, script), m.home+"/.local/bin/"+name+"-tool"))
	}
	m.write("tools/env/pyvenv.cfg", "")
	m.write("sdk/21/lib/modules", "")
	m.write("sdk/21/data", "jdk")
	m.write("sdk/21/bin/jdk-tool", script)
	m.must(os.Symlink("21", m.home+"/sdk/current"))
	m.Environ[0] += ":" + m.home + "/.local/bin:" + m.home + "/sdk/current/bin"
	k := m.task("a")
	k.want("venv-tool; npm-tool; jdk-tool", "venvnpmjdk")
	k.refuses("echo >~/sdk/21/data", "echo >~/.local/bin/new")
}

func TestInsideALoginIsRefreshedBothWaysAndSettingsStayInside(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	login, settings := m.write(".agent/auth.json", `{"a": {"type": "oauth", "refresh": "one", "key": "k"}}`), m.write(".agent/settings.json", "{}")
	long := time.Now().Add(-time.Hour)
	m.must(os.Chtimes(login, long, long))
	k := m.task("a")
	k.policy = k.policy.And(sandbox.Policy{Mounts: []sandbox.Mount{sandbox.Overlay(m.home + "/.agent")}, Logins: []string{login}})
	k.start(k.spec(`cd ~/.agent; echo hook >settings.json; mkdir hooks
		echo '{"a": {"type": "wellknown", "refresh": "two", "key": "!command"}, "b": {"token": "added"}}' >new; mv new auth.json; echo done; read _`))
	testenv.Eventually(t, "the new token outside", func() bool { return strings.Contains(read(login), "two") })
	left, _ := os.ReadDir(m.home + "/.agent")
	if got := strings.Join(strings.Fields(read(login)), ""); got != `{"a":{"key":"k","refresh":"two","type":"oauth"}}` || read(settings) != "{}" || len(left) != 2 {
		t.Errorf("outside, the login is %s, the settings %s, among %v", got, read(settings), left)
	}
	fresh, later := m.write(".agent/new", `{"a": {"refresh": "three"}}`), time.Now().Add(time.Second)
	m.must(os.Chtimes(fresh, later, later))
	m.must(os.Rename(fresh, login))
	k.run("grep three ~/.agent/auth.json")
}
