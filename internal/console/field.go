package console

// field describes one input of a form, for the templates in parts/forms.html.
type field struct {
	Name  string
	Label string
	Hint  string
	Value string
	Error string
	// Options are set for a select.
	Options []option
}

// option is one choice of a select.
type option struct {
	Value string
	Label string
}

// field describes an input with its present value and error. Its label is the message field.NAME, and its hint is
// the optional message field.NAME_hint. The label of each choice is the message choice.NAME_CHOICE.
func (v *visit) field(name string, choices ...string) field {
	input := field{
		Name:  name,
		Label: v.translate("field." + name),
		Hint:  translateOptional(v.locale, "field."+name+"_hint"),
		Value: v.form.Get(name),
		Error: v.form.Errors[name],
	}
	for _, choice := range choices {
		label := v.translate("choice." + name + "_" + choice)
		input.Options = append(input.Options, option{Value: choice, Label: label})
	}
	return input
}

// IsPassword reports whether the browser should hide what is typed into the input.
func (f field) IsPassword() bool {
	return isPasswordInput(f.Name)
}

// IsSecret reports whether what is typed into the input must be kept nowhere but in the input.
func (f field) IsSecret() bool {
	return isSecretInput(f.Name)
}

func isPasswordInput(name string) bool {
	switch name {
	case "key", "oauth2_client_secret", "kafka_password", "s3_secret_access_key", "sqs_secret_access_key":
		return true
	default:
		return false
	}
}

func isSecretInput(name string) bool {
	switch name {
	case "headers", "tls_client_key", "rabbitmq_url", "s3_session_token", "sqs_session_token":
		return true
	default:
		return isPasswordInput(name)
	}
}

// IsTime reports whether the input takes a date and a time.
func (f field) IsTime() bool {
	return f.Name == "since" || f.Name == "until"
}
