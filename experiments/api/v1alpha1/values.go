package v1alpha1

import "encoding/json"

// The values that users type stay text until they are compiled, so that one
// malformed Experiment cannot keep a client from listing the others.

// Duration is a length of time of at least one second, such as 15s, 2m or 1h30m.
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 15s, 2m or 1h30m"
type Duration string

// Percent is a percentage with its sign, such as 10% or 0.5%.
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]*[.]?[0-9]+ ?%$')",message="must be a percentage with its sign, such as 10% or 0.5%"
type Percent string

// Amount is a value in a metric's own unit: 0.25% for a rate, 20ms for a latency,
// and a plain number or a quantity such as 512Mi for a mean or a gauge.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Amount string

// UnmarshalJSON takes a string, or the text of any other value, which is refused later unless it is a number.
func (a *Amount) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*a = Amount(text)
	return nil
}

// Name is the name of an object in the Experiment's namespace.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type Name string

// Reference is a Name, or NAMESPACE/NAME for an object whose annotation gavel.dev/allow-namespaces lists the Experiment's.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type Reference string

// Selector names series in the metrics store's language.
// It may use {{ .Version }}, {{ .Service }} and {{ .Namespace }}.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=4096
type Selector string

// SecretRef names a Secret in the namespace of the resource that holds the reference.
type SecretRef struct {
	Name Name `json:"name"`
}
