// Package profile turns a delivery into bytes and headers.
//
// A profile is data: a wire format and a delivery policy, written in TOML and
// compiled once at start-up. The built-in profiles use the same grammar as an
// operator's own, and no code tests a profile's name.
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

// Set is the compiled profiles, by name.
type Set map[string]*Profile

// Names lists the profiles in order.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Find returns a profile, or a refusal of field that lists the choices.
func (s Set) Find(field, name string) (*Profile, error) {
	if found, ok := s[name]; ok {
		return found, nil
	}
	return nil, hook.CheckOneOf(field, name, s.Names()...)
}

// Compile builds the built-in profiles and the operator's own. A spec with a
// built-in name changes that profile, and those of the operator's that extend it,
// but never another built-in one. Errors name the profile and the key.
func Compile(own map[string]Spec) (Set, error) {
	builtin, err := readBuiltin()
	if err != nil {
		return nil, err
	}
	specs := map[string]Spec{}
	for name := range builtin {
		if specs[name], err = resolve(builtin, name, nil); err != nil {
			return nil, err
		}
	}
	for name, spec := range own {
		if err := hook.CheckID(fmt.Sprintf("profiles.%q", name), name); err != nil {
			return nil, err
		}
		if _, isBuiltin := builtin[name]; isBuiltin && spec.Extends != nil {
			return nil, hook.Invalid("profiles."+name+".extends", "cannot be set on a built-in profile; give yours another name")
		}
		specs[name] = spec.over(specs[name])
	}

	set := Set{}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec, err := resolve(specs, name, nil)
		if err != nil {
			return nil, err
		}
		if set[name], err = compile(name, spec); err != nil {
			return nil, hook.Within("profiles."+name, err)
		}
	}
	return set, nil
}

// resolve lays a spec over the chain of those that it extends.
func resolve(specs map[string]Spec, name string, descendants []string) (Spec, error) {
	spec := specs[name]
	if spec.Extends == nil {
		return spec, nil
	}
	field, parent, chain := "profiles."+name+".extends", *spec.Extends, slices.Concat(descendants, []string{name})
	if _, known := specs[parent]; !known {
		return Spec{}, hook.CheckOneOf(field, parent, slices.Sorted(maps.Keys(specs))...)
	}
	if slices.Contains(chain, parent) {
		return Spec{}, hook.Invalid(field, "makes a loop: %s extends %s", strings.Join(chain, " extends "), parent)
	}
	base, err := resolve(specs, parent, chain)
	spec.Extends = nil
	return spec.over(base), err
}

func readBuiltin() (map[string]Spec, error) {
	files, err := builtinFiles.ReadDir("builtin")
	if err != nil {
		return nil, err
	}
	specs := map[string]Spec{}
	for _, file := range files {
		text, err := builtinFiles.ReadFile(path.Join("builtin", file.Name()))
		if err != nil {
			return nil, err
		}
		var spec Spec
		if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&spec); err != nil {
			return nil, fmt.Errorf("built-in profile %s: %w", file.Name(), err)
		}
		specs[strings.TrimSuffix(file.Name(), ".toml")] = spec
	}
	return specs, nil
}
