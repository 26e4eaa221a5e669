# Include this in .gitlab-ci.yml, and save gate.sh as ci/gate.sh; ci/gate.yaml is your sweep.
# The runner needs a GPU, steptune, git and curl.
# For the comment, set STEPTUNE_NOTE_TOKEN to an access token with the api scope.
steptune:
  tags: [gpu]
  resource_group: gpu  # one job at a time, or they would slow each other
  timeout: 30 minutes
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    # Only a merged-results pipeline knows the target's commit.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - status=0; ci/gate.sh "$base" ci/gate.yaml --device cuda:0 || status=$?
    - if [ "$status" = 3 ]; then echo "No verdict. The GPU is missing or too noisy; run the job again."; fi
    - exit "$status"
  # To let the merge go ahead with a warning when there is no verdict:
  # allow_failure: {exit_codes: 3}
  after_script:
    - |
      if [ -n "${STEPTUNE_NOTE_TOKEN:-}" ] && [ -f gate/comment.md ]; then
        curl --silent --show-error --fail --output /dev/null \
          --header "PRIVATE-TOKEN: $STEPTUNE_NOTE_TOKEN" --data-urlencode body@gate/comment.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    when: always
    paths: [gate]
    reports:
      junit: gate/junit.xml
