package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

//go:embed assets/*.js assets/*.css assets/*.svg assets/*.png assets/lazy/*.js assets/lazy/*.css templates/*.html worker/worker.js
var embedded embed.FS

var assetTypes = map[string]string{
	".js":  "text/javascript; charset=utf-8",
	".css": "text/css; charset=utf-8",
	".png": "image/png",
	".svg": "image/svg+xml",
}

// bundle holds the assets. Their URLs contain Build, so a browser may keep
// them for ever, and an open page can tell that the server was upgraded.
type bundle struct {
	Build string
	// Modules are the URLs of the scripts that the page preloads, rather than
	// find one import after another. Those under lazy/ wait until they are used.
	Modules []string
	files   map[string]asset
}

type asset struct{ plain, gzipped []byte }

// URL returns where an asset is served.
func (b *bundle) URL(name string) string { return "/assets/" + b.Build + "/" + name }

var assets = sync.OnceValue(func() *bundle {
	// Reading embedded files and writing to memory cannot fail.
	b := &bundle{files: map[string]asset{}}
	names, _ := fs.Glob(embedded, "*/*")
	lazy, _ := fs.Glob(embedded, "assets/lazy/*")
	digest := sha256.New()
	for _, name := range slices.Concat(names, lazy) {
		content, _ := embedded.ReadFile(name)
		digest.Write(content)
		if base, ok := strings.CutPrefix(name, "assets/"); ok {
			var gzipped bytes.Buffer
			zw := gzip.NewWriter(&gzipped)
			_, _ = zw.Write(content)
			_ = zw.Close()
			b.files[base] = asset{content, gzipped.Bytes()}
		}
	}
	b.Build = hex.EncodeToString(digest.Sum(nil)[:6])
	for _, name := range names {
		if path.Dir(name) == "assets" && path.Ext(name) == ".js" && path.Base(name) != "start.js" {
			b.Modules = append(b.Modules, b.URL(path.Base(name)))
		}
	}
	return b
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	file, ok := assets().files[name]
	if !ok || r.PathValue("build") != assets().Build {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	content := file.plain
	if negotiateGzip(w, r) {
		content = file.gzipped
	}
	_, _ = w.Write(content) // fails only if the reader has gone
}
