package kubetest

import "testing"

func TestParseSkipsEmptyDocuments(t *testing.T) {
	objects := Parse(t, "# comment\n---\n---\napiVersion: v1\nkind: Service\nspec: {ports: [{port: 80}]}\n---\n")
	if len(objects) != 1 || objects[0].GetKind() != "Service" {
		t.Fatalf("got %v, want one Service", objects)
	}
}
