package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestRecordReadsANameAsTheOtherCommandsDo(t *testing.T) {
	store := httptest.NewServer(http.NotFoundHandler())
	defer store.Close()
	ask(t, "", "record", "gexp/shop/reviews", "--prometheus-url", store.URL).expectText(t, 2, `"shop/reviews" is not an Experiment's name`)
}
