// Package api has one folder for each style of the HTTP API: v1, xuru and svix. The folder rest has what they share.
//
// This package itself has only tests, which call a real server in every style.
package api
