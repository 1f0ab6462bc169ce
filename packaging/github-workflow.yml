# A workflow for .github/workflows/. In your own repository, `uses` is OWNER/REPOSITORY@VERSION of Reprise.
name: Test
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false # or a recording could hold the token
      - uses: ./
        with:
          run: make test
          recipients: ${{ vars.REPRISE_RECIPIENTS }} # public keys; without any, no recording is uploaded
