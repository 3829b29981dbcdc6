// Package api has a folder for each style of the HTTP API, side by side, and one, rest, for what they share.
// Its own tests call a real server in every style.
package api
