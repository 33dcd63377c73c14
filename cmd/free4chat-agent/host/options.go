package host

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/textfile"
	"free4chat-agent/room/server/push"
)

// createKeyVariable holds the creation key where a file is inconvenient.
const createKeyVariable = "FREE4CHAT_CREATE_KEY"

const maxPEMBytes = 1 << 20

// Options say where and how to serve.
type Options struct {
	Listen        string
	PublicURL     string
	TLSCert       string
	TLSKey        string
	CreateKeyFile string
	NotifyCommand string
	PushServices  []string
	AppsDir       string
	Data          string // the file that keeps the Rooms
	Media         MediaOptions

	LAN          bool // listen on every interface, unless Listen names one
	Strict       bool
	NoRateLimits bool
	Private      bool // if other machines can reach it, creating a Room takes a key even where none is set
	AnyPort      bool // if the port at which Data was last served is taken, use another
	NoLocalAgent bool // LocalURL is not needed, so open no listener for it

	lastPort int // at which the Rooms of Data were served
}

// AddFlags defines the flags that every command which serves a Room has.
func (o *Options) AddFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", "", "listen on `ADDR` (default 127.0.0.1:"+usualPort+", or a free port)")
	flags.StringVar(&o.Data, "data", "", "keep Rooms in this `FILE`, so that they outlast a restart")
	flags.StringVar(&o.PublicURL, "public-url", "", "the `URL` that people use, behind a proxy or tunnel")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the PEM `FILE` of the certificate's private key")
	flags.StringVar(&o.CreateKeyFile, "create-key-file", "", "creating a Room needs the key in this `FILE` (or in "+createKeyVariable+")")
	flags.StringVar(&o.AppsDir, "apps", "", "also offer the Room Apps that catalog.json lists in this `DIR`")
	flags.StringVar(&o.NotifyCommand, "notify-command", "", "run `COMMAND` when something waits for a person; it reads JSON on stdin")
	flags.StringArrayVar(&o.PushServices, "push-service", nil, "also post notifications to the push service at this `URL` (repeatable)")
	o.Media.addFlags(flags)
}

// publicOrigin returns --public-url as a browser would spell it in Origin.
func (o Options) publicOrigin() (string, error) {
	if o.PublicURL == "" {
		return "", nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(o.PublicURL)))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("--public-url must be a scheme and a host with no path, such as https://rooms.example.com")
	}
	return origin(u.Scheme, u.Host), nil
}

func (o Options) pushServices() (push.Services, error) {
	services, err := push.ParseServices(o.PushServices)
	if err != nil {
		return nil, fmt.Errorf("--push-service: %w", err)
	}
	return services, nil
}

// origin leaves out the scheme's own port, as a browser does.
func origin(scheme, hostPort string) string {
	return scheme + "://" + strings.TrimSuffix(hostPort, map[string]string{"http": ":80", "https": ":443"}[scheme])
}

func (o Options) tlsConfig() (*tls.Config, error) {
	if o.TLSCert == "" && o.TLSKey == "" {
		return nil, nil
	}
	if o.TLSCert == "" || o.TLSKey == "" {
		return nil, errors.New("HTTPS needs both --tls-cert and --tls-key")
	}
	chain, err := textfile.Read(o.TLSCert, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert must be a PEM file: %w", err)
	}
	key, err := textfile.Read(o.TLSKey, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-key must be a PEM file: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("load the certificate: %w; --tls-cert and --tls-key must be PEM files that belong together", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// warnOfOtherName says so if browsers will refuse links to origin, which is
// usually an IP address where the certificate has a name.
func warnOfOtherName(certificate *x509.Certificate, origin string, stderr io.Writer) {
	u, err := url.Parse(origin)
	if err != nil || certificate.VerifyHostname(u.Hostname()) == nil {
		return
	}
	name := "NAME"
	if len(certificate.DNSNames) > 0 {
		name = strings.Replace(certificate.DNSNames[0], "*", name, 1)
	}
	fmt.Fprintf(stderr, "Warning: the certificate is not for %s, so browsers will distrust the links. Add --public-url %s\n",
		u.Hostname(), plain.Line(strings.Replace(origin, strings.TrimSuffix(u.Host, ":"+u.Port()), name, 1)))
}

// CreateKey returns the key that creating a Room needs, or "" for none.
func (o Options) CreateKey() (string, error) {
	const shortest, longest = 16, 256
	key := os.Getenv(createKeyVariable)
	if o.CreateKeyFile == "" && key == "" {
		return "", nil
	}
	if o.CreateKeyFile != "" {
		data, err := readStart(o.CreateKeyFile, 4*longest)
		if err != nil {
			return "", fmt.Errorf("read the creation key: %w", err)
		}
		key = strings.TrimPrefix(string(data), "\uFEFF")
	}
	key = strings.TrimSpace(key)
	if len(key) < shortest || len(key) > longest || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("the creation key in %s must be one line of %d to %d ASCII characters; make one with: openssl rand -hex 16",
			cmp.Or(o.CreateKeyFile, createKeyVariable), shortest, longest)
	}
	return key, nil
}

func readStart(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
