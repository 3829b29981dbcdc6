package console

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Brand is how the operator makes the console its own.
type Brand struct {
	Name           string
	logo           []byte
	logoType, tint string
	frameOrigins   []string
}

var (
	hexColour = regexp.MustCompile(`^#[0-9a-fA-F]{6}$`)
	origin    = regexp.MustCompile(`^https?://(\*\.)?[A-Za-z0-9.-]+(:\d+)?$`)
)

// NewBrand checks the operator's settings. Without a logo file, Arauto's own is shown.
func NewBrand(name, logoFile, accent string, frameOrigins []string) (brand *Brand, err error) {
	brand = &Brand{Name: name, logoType: "image/svg+xml", tint: accent}
	if !hexColour.MatchString(accent) {
		return nil, hook.Invalid("--brand-color", "must be like #4f46e5")
	}
	for _, given := range frameOrigins {
		if given = strings.TrimRight(strings.TrimSpace(given), "/"); !origin.MatchString(given) {
			return nil, hook.Invalid("--frame-origins", "%q is not an origin such as https://app.example.com", given)
		}
		brand.frameOrigins = append(brand.frameOrigins, given)
	}
	if logoFile == "" {
		brand.logo, err = files.ReadFile("assets/logo.svg")
	} else if brand.logoType = mime.TypeByExtension(filepath.Ext(logoFile)); strings.HasPrefix(brand.logoType, "image/") {
		brand.logo, err = os.ReadFile(logoFile)
	} else {
		err = errors.New("must be an image, such as a .svg or .png file")
	}
	if err != nil {
		return nil, fmt.Errorf("--brand-logo: %w", err)
	}
	return brand, hook.CheckName("--brand-name", name)
}

// ink returns black or white, whichever reads better on the accent, by WCAG's luminance.
func (b *Brand) ink() string {
	channels, _ := hex.DecodeString(b.tint[1:])
	luminance := 0.0
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		luminance += weight * math.Pow((float64(channels[i])/255+0.055)/1.055, 2.4)
	}
	if luminance > 0.179 {
		return "#000"
	}
	return "#fff"
}

func (b *Brand) register(mux *http.ServeMux) {
	style, _ := files.ReadFile("assets/console.css")
	script, _ := files.ReadFile("assets/console.js")
	for name, asset := range map[string]struct {
		contentType string
		content     []byte
	}{
		"console.css": {"text/css; charset=utf-8", fmt.Appendf(style, ":root { --accent: %s; --on-accent: %s; }\n", b.tint, b.ink())},
		"console.js":  {"text/javascript; charset=utf-8", script},
		"logo":        {b.logoType, b.logo},
	} {
		tag := fmt.Sprintf(`"%x"`, sha256.Sum256(asset.content))
		mux.HandleFunc("GET /console/assets/"+name, func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Type", asset.contentType)
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("ETag", tag)
			http.ServeContent(w, request, name, time.Time{}, bytes.NewReader(asset.content))
		})
	}
}
