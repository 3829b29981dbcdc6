package expr

import (
	"embed"
	"strings"
)

//go:embed starters/*.cel
var starterFiles embed.FS

// Starter is a transformation to begin from, with what its chat service needs besides the body.
type Starter struct {
	Name, Body string
	// MaxRequestsPerSecond stays within the service's rate limit.
	MaxRequestsPerSecond float64
	// Query is a parameter that the webhook's URL needs, or "".
	Query string
}

// Starters returns them by name.
func Starters() []Starter {
	starters := []Starter{
		// A channel takes 30 messages a minute. Without wait, Discord responds 204 even to a message that it then drops.
		{Name: "discord", MaxRequestsPerSecond: 0.5, Query: "wait=true"},
		{Name: "slack", MaxRequestsPerSecond: 1},
		{Name: "teams", MaxRequestsPerSecond: 1},
	}
	for i := range starters {
		body, _ := starterFiles.ReadFile("starters/" + starters[i].Name + ".cel") // which is in the binary
		starters[i].Body = string(body)
	}
	return starters
}

// StarterOf returns the starter that a transformation began from. It goes by
// the comment on the first line, so that a starter is still known after it has been edited.
func StarterOf(body string) (Starter, bool) {
	for _, starter := range Starters() {
		comment, _, _ := strings.Cut(starter.Body, "\n")
		if strings.HasPrefix(body, comment) {
			return starter, true
		}
	}
	return Starter{}, false
}
