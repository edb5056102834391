# Jobs for a driver's .gitlab-ci.yml. A merge request fails only for what it breaks.
#
# FARM_URL is a masked CI variable with what `farm token create ci --role pusher` prints. An earlier
# job leaves the driver in install/.
---
.farm:
  stage: test
  image:
    name: $CI_REGISTRY_IMAGE/farm:0.2.0
    entrypoint: [""]

# Each commit of the default branch is a base for merge requests, and a step for farm bisect.
publish-driver:
  extends: .farm
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - farm push driver install --name main --commit "$CI_COMMIT_SHA" --icd lib/libmydriver.so

conformance:
  extends: .farm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    - |
      digest=$(farm push driver install --name change --commit "$CI_COMMIT_SHA" \
        --icd lib/libmydriver.so)
      farm submit --suite cts --with-driver "change@$digest" \
        --against-driver "main@$CI_MERGE_REQUEST_DIFF_BASE_SHA" --budget 10m \
        --supersede "$CI_PROJECT_PATH!$CI_MERGE_REQUEST_IID" --title="$CI_MERGE_REQUEST_TITLE" \
        --tag "mr=$CI_MERGE_REQUEST_IID" --out results
  retry:
    max: 1
    # Incomplete: the lab's fault, not the driver's.
    exit_codes: 3
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: results/junit.xml
