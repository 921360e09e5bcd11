apiVersion: v2
name: gavel
description: Judges a canary against its baseline, and moves traffic on the evidence
type: application
version: 0.1.0
appVersion: 0.1.0
