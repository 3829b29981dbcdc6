package expr

import (
	"embed"
	"strings"
)

//go:embed starters/*.cel
var starterFiles embed.FS

// Starter is a transformation to begin from.
type Starter struct{ Name, Body string }

// Starters returns them by name.
func Starters() (all []Starter) {
	files, _ := starterFiles.ReadDir("starters") // which is in the binary
	for _, file := range files {
		body, _ := starterFiles.ReadFile("starters/" + file.Name())
		all = append(all, Starter{strings.TrimSuffix(file.Name(), ".cel"), string(body)})
	}
	return all
}
