package env

import "strings"

// The Runtime lists in these variables, with commas between, the names that the
// operator passed on to the built-in agent.
const (
	SecretList = "FREE4CHAT_SECRET_ENV" // by --agent-env
	PlainList  = "FREE4CHAT_PLAIN_ENV"  // by --agent-plain-env
)

// Sandboxed is 1 for a program that runs in a sandbox.
const Sandboxed = "FREE4CHAT_SANDBOX"

// Listed returns the names in SecretList or PlainList.
func Listed(environ []string, list string) []string {
	return strings.FieldsFunc(Get(environ, list), func(r rune) bool { return r == ',' || r == ' ' })
}

// Login names the variables that any program of the operator's may need.
func Login() []string {
	return strings.Fields(`
		PATH HOME USER LANG LC_ALL LC_CTYPE TMPDIR TERM NO_COLOR XDG_*
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
		SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS`)
}

// Development names what builds, tests and git need besides. None holds a
// credential, unless in a URL.
func Development() []string {
	return strings.Fields(`
		LOGNAME SHELL LANGUAGE LC_* TZ
		EMAIL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
		GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_EXEC_PATH GIT_SSL_CAINFO GNUPGHOME
		GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOTMPDIR GOFLAGS GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE
		GOTOOLCHAIN GOEXPERIMENT GOENV GOWORK CGO_*
		CARGO_HOME CARGO_TARGET_DIR CARGO_BUILD_BUILD_DIR CARGO_NET_OFFLINE RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUSTC_WRAPPER
		VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME PYTHONUSERBASE PYENV_ROOT PYENV_VERSION REQUESTS_CA_BUNDLE
		PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_CONFIG_FILE PIP_CERT POETRY_HOME POETRY_VIRTUALENVS_*
		UV_CACHE_DIR UV_DEFAULT_INDEX UV_INDEX_URL UV_OFFLINE UV_PYTHON UV_PROJECT_ENVIRONMENT
		NODE_PATH NODE_OPTIONS NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL
		npm_config_registry NPM_CONFIG_REGISTRY npm_config_cache NPM_CONFIG_PREFIX
		JAVA_HOME MAVEN_HOME M2_HOME GRADLE_USER_HOME ANDROID_HOME ANDROID_SDK_ROOT
		CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR
		ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR`)
}

// ProviderKeys names the keys of the model providers that any Harness may use.
func ProviderKeys() []string {
	return strings.Fields(`
		OPENAI_API_KEY ANTHROPIC_API_KEY GOOGLE_API_KEY GEMINI_API_KEY OPENROUTER_API_KEY DEEPSEEK_API_KEY ZAI_API_KEY
		GLM_API_KEY NOUS_API_KEY MISTRAL_API_KEY XAI_API_KEY COHERE_API_KEY MINIMAX_API_KEY MOONSHOT_API_KEY DASHSCOPE_API_KEY`)
}
