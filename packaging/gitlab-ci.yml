# A job for .gitlab-ci.yml. Its image is based on the one that packaging/Dockerfile builds.
# Set the variable REPRISE_RECIPIENT to an age or SSH public key to get the encrypted recording of a failure.
test:
  image: $CI_REGISTRY_IMAGE/with-reprise
  script:
    - reprise-ci-step ${REPRISE_RECIPIENT:+--recipient "$REPRISE_RECIPIENT"} reprise-results -- make test
  cache:
    key: reprise-$CI_JOB_NAME_SLUG-$CI_COMMIT_REF_SLUG
    fallback_keys:
      - reprise-$CI_JOB_NAME_SLUG-$CI_DEFAULT_BRANCH
    paths:
      - reprise-results/baseline
  artifacts:
    when: on_failure
    access: developer
    expire_in: 1 week
    paths:
      - reprise-results/report.md
      - reprise-results/recording.tar.zst.age # the unencrypted file holds every secret that the job read
