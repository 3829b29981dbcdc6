package console

// SSORoutePatterns returns the pattern of every route for single sign-on.
func SSORoutePatterns() []string {
	var patterns patternList
	new(console).registerSSORoutes(&patterns)
	return patterns
}
