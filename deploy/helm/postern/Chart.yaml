apiVersion: v2
name: postern
description: The only way out for an AI agent's web traffic
version: 0.1.0
kubeVersion: ">=1.33.0-0" # the jail needs a pod with a user namespace
