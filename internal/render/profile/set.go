package profile

import (
	"bytes"
	"embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

//go:embed builtin/*.toml
var builtinFiles embed.FS

// Set maps names to compiled profiles.
type Set map[string]*Profile

// Names returns the names of the profiles, sorted.
func (s Set) Names() []string {
	return slices.Sorted(maps.Keys(s))
}

// Find returns the named profile. If there is none, the error names the given field and lists the valid names.
func (s Set) Find(field, name string) (*Profile, error) {
	return choose(field, name, s)
}

// Compile builds the built-in profiles and the operator's own. Its errors name the profile and the key.
//
// If an operator's spec has the name of a built-in profile, it overrides that profile's keys. The change also applies
// to the operator's profiles that extend that profile, but never to another built-in profile.
func Compile(operatorSpecs map[string]Spec) (Set, error) {
	specs, err := builtinSpecs()
	if err != nil {
		return nil, err
	}

	for name, spec := range operatorSpecs {
		if err := hook.CheckID(fmt.Sprintf("profiles.%q", name), name); err != nil {
			return nil, err
		}
		builtin, isBuiltin := specs[name]
		if isBuiltin && spec.Extends != nil {
			field := "profiles." + name + ".extends"
			return nil, hook.Invalid(field, "cannot be set on a built-in profile; give yours another name")
		}
		specs[name] = spec.inheritFrom(builtin)
	}

	set := Set{}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec, err := resolveExtends(specs, name, nil)
		if err != nil {
			return nil, err
		}
		compiled, err := compile(name, spec)
		if err != nil {
			return nil, hook.Within("profiles."+name, err)
		}
		set[name] = compiled
	}
	return set, nil
}

// resolveExtends returns the named spec with its inherited keys filled in. The descendants are the specs that are being
// resolved and that extend this spec. They are used to detect a loop.
func resolveExtends(specs map[string]Spec, name string, descendants []string) (Spec, error) {
	spec := specs[name]
	if spec.Extends == nil {
		return spec, nil
	}

	field := "profiles." + name + ".extends"
	parent := *spec.Extends
	if _, err := choose(field, parent, specs); err != nil {
		return Spec{}, err
	}
	chain := slices.Concat(descendants, []string{name})
	if slices.Contains(chain, parent) {
		return Spec{}, hook.Invalid(field, "makes a loop: %s extends %s", strings.Join(chain, " extends "), parent)
	}

	base, err := resolveExtends(specs, parent, chain)
	if err != nil {
		return Spec{}, err
	}
	spec.Extends = nil
	return spec.inheritFrom(base), nil
}

// builtinSpecs returns the built-in specs with their inheritance already resolved, so that an operator's change to one
// built-in profile cannot affect another.
func builtinSpecs() (map[string]Spec, error) {
	files, err := builtinFiles.ReadDir("builtin")
	if err != nil {
		return nil, fmt.Errorf("list the built-in profiles: %w", err)
	}

	written := map[string]Spec{}
	for _, file := range files {
		spec, err := readBuiltin(file.Name())
		if err != nil {
			return nil, fmt.Errorf("read the built-in profile %s: %w", file.Name(), err)
		}
		written[strings.TrimSuffix(file.Name(), ".toml")] = spec
	}

	resolved := map[string]Spec{}
	for name := range written {
		spec, err := resolveExtends(written, name, nil)
		if err != nil {
			return nil, err
		}
		resolved[name] = spec
	}
	return resolved, nil
}

func readBuiltin(fileName string) (Spec, error) {
	text, err := builtinFiles.ReadFile(path.Join("builtin", fileName))
	if err != nil {
		return Spec{}, err
	}

	var spec Spec
	decoder := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields()
	if err := decoder.Decode(&spec); err != nil {
		return Spec{}, err
	}
	return spec, nil
}
