#!/bin/sh
# GitHub's published description of its REST API, against which the tests' stand-in checks each request and reply.
set -eu
cd "$(dirname "$0")/../.."
[ -f .tools/github/node_modules/@octokit/openapi/generated/api.github.com.json ] ||
    npm install --prefix "$PWD/.tools/github" --no-package-lock --no-audit --no-fund @octokit/openapi@24.0.0
