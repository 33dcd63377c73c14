package private_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/internal/project/private"
)

func TestNamesThatSuggestSecretsWithTheirBackupsAndVariants(t *testing.T) {
	for _, rel := range append(strings.Fields(`
		.env api/.ENV.local prod.env .env~ prod.env.local .env-old .env_prod .env2 #.env# .env.js .envrc.local .dev.vars.staging
		tls/server.pem server.key.bak .server.key.swp server.key_old api.example.com.key store.p12.orig id_ed25519 id_rsa.old
		terraform.tfstate terraform.tfstate.backup terraform.tfstate.1700000000.backup prod.auto.tfvars.json kubeconfig kubeconfig-prod.yaml
		.yarnrc.yml .npmrc~ _netrc .git-credentials .vault-token secrets.yaml secrets.prod.yaml secrets-old.yaml credentials.json.bak
		secrets/db_password.txt k8s/secrets/prod/db.yaml db_password.txt api-key.txt serviceAccountKey.json service-account.json
		client_secret_123.apps.json .aws/config .aws/sso/cache/x.json .docker/config.json.bak .cargo/credentials.toml
		.git/config .git/config.worktree .git/modules/lib/config .git/FETCH_HEAD .git/logs/HEAD .git/objects/ab/cd lib/.git/config
		mirror.git/config /home/me/.ssh/config /home/me/.config/gh/hosts.yml`), "secrets copy 2.yaml", ".env (1)") {
		if !private.Named("/project", rel) {
			t.Errorf("%s is not private", rel)
		}
	}
	if !private.Named("/home/me/.ssh", "config") {
		t.Error("a project that is a folder of keys is not private")
	}
}

func TestLookalikesAreNotPrivate(t *testing.T) {
	for rel := range strings.FieldsSeq(`
		.env.example secrets.yaml.sample id_rsa.pub secrets.go credentials.py internal/secrets/store.go secrets/README.md
		docs/api-keys.md docs/credentials.rst jest.env.js vite-env.d.ts env.txt environment.yml config keys.json tokens.json
		tokenizer.json password_reset.txt templates/serviceaccount.yaml migrations/001_secrets.sql en.keyboard.json
		.gitignore .gitconfig .github/ci.yml .git .git/HEAD .git/refs/heads/main . package.json`) {
		if private.Named("/srv/secrets/project", rel) {
			t.Errorf("%s is private", rel)
		}
	}
}

func TestIgnoredFilesArePrivateApartFromCodeAndWhatIsGenerated(t *testing.T) {
	project, _ := filepath.EvalSymlinks(t.TempDir())
	for name, text := range map[string]string{".gitignore": "*\n!README.md\n!innocent\n", "local.json": "{}"} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("local.json", filepath.Join(project, "innocent")); err != nil {
		t.Fatal(err)
	}
	for rel, want := range map[string]bool{
		"Cargo.lock": false, "local.json": true, "innocent": true, "notes/plan.md": true, "dump.sql": true, "secrets.py": true, "node_modules/x/.env": true,
		"README.md": false, "gen/api.pb.go": false, "node_modules/x/README.md": false, "web/dist/app.js.map": false, "../local.json": false,
	} {
		if got := private.File(t.Context(), project, filepath.Join(project, rel)); got != want {
			t.Errorf("%s: private = %v", rel, got)
		}
	}

	t.Setenv("PATH", "")
	if !private.File(t.Context(), project, filepath.Join(project, "local.json")) {
		t.Error("without git, an ignored file is not private")
	}
}
