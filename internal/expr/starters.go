package expr

import (
	_ "embed" // The starters' bodies are embedded.
	"strings"
)

var (
	//go:embed starters/discord.cel
	discordBody string
	//go:embed starters/slack.cel
	slackBody string
	//go:embed starters/teams.cel
	teamsBody string
)

// Starter is a ready-made transformation for a chat service, with the webhook settings that the service needs.
type Starter struct {
	Name string
	Body string
	// MaxRequestsPerSecond stays within the service's rate limit.
	MaxRequestsPerSecond float64
	// Query is a parameter that the webhook's URL needs, or "".
	Query string
}

// Starters returns all the starters, sorted by name.
func Starters() []Starter {
	return []Starter{
		// A Discord channel takes 30 messages a minute.
		// Without "wait", Discord responds with 204 even to a message that it then drops.
		{Name: "discord", Body: discordBody, MaxRequestsPerSecond: 0.5, Query: "wait=true"},
		{Name: "slack", Body: slackBody, MaxRequestsPerSecond: 1},
		{Name: "teams", Body: teamsBody, MaxRequestsPerSecond: 1},
	}
}

// StarterOf returns the starter that a transformation was made from. It compares only the
// comment on the first line, so that a starter is still recognised after it has been edited.
func StarterOf(body string) (Starter, bool) {
	for _, starter := range Starters() {
		comment, _, _ := strings.Cut(starter.Body, "\n")
		if strings.HasPrefix(body, comment) {
			return starter, true
		}
	}
	return Starter{}, false
}
