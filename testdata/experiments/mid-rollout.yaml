apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata:
  generation: 1
  name: shop
  namespace: shop
  uid: "1"
spec:
  analysis:
    minStepDuration: 3m
  baseline:
    version: v1
  canary:
    version: v2
  metrics:
  - limit: 5%
    name: errors
    tolerance:
      absolute: 1%
    type: ErrorRate
  - name: p50
    quantile: 0.5
    tolerance:
      relative: 10%
    type: Latency
  - better: Higher
    events: correct_total{version="{{ .Version }}"}
    name: accuracy
    tolerance:
      absolute: 2%
    total: labels_total{version="{{ .Version }}"}
    type: Ratio
  - better: Higher
    histogram: reward{version="{{ .Version }}"}
    name: reward
    tolerance:
      absolute: "0.1"
    type: Mean
  - classLabel: class
    counter: predictions_total{version="{{ .Version }}"}
    name: classes
    tolerance:
      absolute: 5%
    type: Drift
  - name: memory
    query: memory_bytes{version="{{ .Version }}"}
    tolerance:
      relative: 20%
    type: Gauge
  routing:
    istio:
      virtualService: shop
  service: shop
status:
  checkpoint:
    judge: AYiAkWL7AQAAAABGAAAAAAAgnEAAAAAAAHC3QAAAAAAAIB+cQAAAAAAAcLdAMzMzMzMz0z8AAPwAAAFJ5xlJUT8eP55DtW7nml0/+aAAlVB/N3U/jY4I4UhjiT84CPKiO7CaP3crjwceOWs8AOUAMUAAAABAARcgOhBH12PAFyA6EAFH12NAAACAADPNxP9LF0acQKqZaTNFz2dA04HjMf+bCz8AAAAAAAAxQAEXIP86EEfXY8AXIDoQR9djQAAAAAAA4JVA/v////8/f0AAAPpZQAAACEABcNKRgGRUWsBw0pGAZFRaQAAAAAAAAAAAAAAAAAAIAAAAFgAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA/gAAAJFfFJK03Pg+xgOjLtX3CD8kmvMsRDgGP4i/IhyTl7c6P0RufC88U2Q/9VfCSWUBsTsAADFAAPIAAEABH9kXdRTDYsDXLE5PNYtDQPDpRlJaWdpTQD9ZNEI7Y+NAvyxWecfs6Gu/AEHMOCAcNkB2K637Fj+bQACp9UDvAEHMOCAcNkAJ0gGYlC/CQADwyUB4d3d3d5fFQL4AADFAw1jyiyW/HEA4juM4jnOPQABkyUDvwljyiyW/HEAcx3EcxzWkQACIs0CqqqqqqhKsQK4AAAhALFyPwvUoBEAAoHdAAGiwQKssXI/C9SgEQACQi0AAIJxAALCTQCoAAPA/AGTJQACIs0AAgACmcD3/qpqZMUAAAEAKATDBQHM9CteTmRlAAAAAYPr/qEAAAAAMAABM3UAAAAAMAACU0UAAAAAAAOAAAFvPEcMBawI/GDH/8UkwGy8/hxuhpBo9VD90kXbApMdjP5xs81WGX1o/AACoKEAAAABAAQAAAADUD6SkeIJHV8DUpKR4gkdXQAAAAAD8xP27sF+VmkCkCZMgoqlyQNl56Z+P46s//gAAKEAB1KSkeIJHV8DUpKR4gkdXQAAAAAAA4JX/QP7/////P39AAAAAAAAAWUAAAAAAAAAIQAHKiE1939YHWMDKiE1939ZYQAAAAAAAAAAAAAAAAABwAAA1+B1HAAAMABYAHqrFDAVH7SNAjsfQ0dC34UAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAwAAAAJzZYplo/yGgQD9ZNEI7Y+NAaumuc9P6gL/5xZJfLHl7QBqttT4YfRmsQAAU7kD3xZJfLHl7QOCuMbvxctRAAPdQxECqqqqqqoLAQAAAKEAa6LSBTltnQN2uN7sDfc+bQABkyUAa6LSBTltnQPt50jei7LFAAPeIs0CqqqqqqhKsQAAACEDhehSuR2FQQPy++sEofe+DQABosEDhehSuR2FQQNHe+YyvQZdAAFUgnEAAsJNAAADwPwBkyUAA/YizQACamZmZmZmZP5qZmZmZmak/mpmZmZmZuT8AAADwuPHVv0AQqD9SUGKI6HLhQA9SUGKI6HLRQM2OIJ0rBZ9AAAAA6z9ZNEI7Y+NAALi9QAC4rUCrqqqqqmp6QAAAAKAAuL1AALitQAOrqqqqqmp6QAAAgABEqUAOAESZQFVVVVVVdWZAAAAAOgBEqUAARJlAVVVVVVV1ZkAAAACoALiRQAC4gUAAgE9AAAAAoAC4kUAAuIFAAgCAT0AAAMAA3QT/T432nP8/wL3mo3AFET/yw6zu9D1IPweded6Zh3A/CikBxypkhn8/K4WqucP4mT8d71Yqnz9+PAAAAAAAADFAAAAAfUABAAAAAOYYE+cFlUbA5hgT5wWVRkAAAAAAAPAAAACBDoctvyyeQK/JH7jb9zNRQGB9Iqe3t2g/AAAxQAHmGBPnBZVGwOYYE+d/BZVGQMO5r7ydLJVAf5v5A/tsg0BrH95UMDk3QD8AAAhAAaqCdZXQ9T3AqoJ1ldD1PUAAAAAAAAAAAAAAAAAAAAACABYAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA/gAAzY4gnSsFr0A/WTRCO2PjQFNXMj6bfqO/H4X/61G4bsNAdiut+xY/m0AAAAAAAKn1QB+F61G4bsNACdK/AZiUL8JAAAAAAADwyUB4d3d3d5fFQAAAMUAAAP8AAABEqUA4juM4jnOPQAAAAAAAZMlAAAAAAABEqUAcx79xHMc1pEAAAAAAAIizQKqqqqqqEqxAAAAIQAAA/wAAALiRQAAAAAAAoHdAAAAAAABosEAAAAAAALiRQAAAvwAAAJCLQAAAAAAAIJxAAAAAAACwk0AAAPA/AAAPAAAAZMlAAAAAAACIs0AAAAAAAAAAAAD4aSPyu8EJJD9kZdPz9CZhP5iR2E0foBl3P5mj57sbBo8/agR5N2KYnT/tAAAsQAAAAEABAAAAAKuqqqqqnqLAq6qqA6qqnqJAAAAAAACAAAD//6/////flUACAAAAAEB/QAIAWUAAACxAAavvqqqqqp6iwKuqqqqqnqJAAOCVQP7/////P39AAPoAWUAAAAhAAVZVVVVVpZzAVlVVVVWlnEAAAAAAAAAAAAAAAADcnsuXRgAAEQAWAAAAAAClliFCx54HK0BeT4r1c5TRQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPAARbJKWn6H+8BLP9saJXL7/0Bi37veqNfiv+qVsgwxqMVAdiut+xY/m0AAAAAAAKn1/0DqlbIMMajFQAnSAZiUL8JAAAAAAADwyUB4d3d3d5fF/0AAAAAAAAAxQJqZmZmZKKxAOI7jOI5zj0AAAAAAAGTJ/0CamZmZmSisQBzHcRzHNaRAAAAAAACIs0CqqqqqqhKs/0AAAAAAAAAIQFyPwvUoxJNAAAAAAACgd0AAAAAAAGiw/0Bcj8L1KMSTQAAAAAAAkItAAAAAAAAgnEAAAAAAALCTf0AAAAAAAADwPwAAAAAAZMlAAAAAAACIs0AAAAAA7gAAmpmZmZmZuT8AAAAAqvHSTWIQ8L8AAP8AAAAgnECy6EQKNfeXP7IaMOdrgSJAMcr7zq7TSz8jD/8pEtLwlj9etaL3X52pPzEx6d3QNK4/Dqwms2gNpj8AAKgwQAAAAEABAAAAAKkPaR8il0s2walpHyKXSzZBAAAAAPzAyqFFtvPlP1yPwvUoXM8/SgwCK4cWqT/AAF35LM+Du+UfP86I0t7gC88/2NMOf03WqD8AAAAAAAAAAAAAAAAAAABAAAARAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAMAAAAB2K637FnU/m0AAqfVAAAAAAAnSAZiUL8JAANfwyUB4d3d3d5fFQAAAMUAAAAAAOI7jOI51c49AAGTJQAAAAAAcx3EcxzWkQAAXiLNAqqqqqqoSrEAAAAhAAEWgd0AAaLBAAJCLQABVIJxAALCTQAAA8D8AZMlAAA2Is0AAqENenn05LIEAAAAAAAAABGNhdAAEZG9nAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPBhr2LXgQ8dA8nx8KYYk20AAAAAAAAAAAAAAAAAAAAAoAAAwPQAAQL0AAAAAAAAAAAAAAAAAAAA8KVyPwvXoqUDaQKcNdDq+QAAAAAAAAAAAAAAAAAAAADwpXI/C9eipQNpApw10Or5AAAAAAAAAAAAAAAAAAAAAOADYkECqqqqqqqajQAAAAAAAAAAAAAAAAAAAADgA2JBAqqqqqqqmo0AAAAAAAAAAAAAAAAAAAAAoAKB3QACQi0AAAAAAAAAAAAAAAAAAAAAoAKB3QACQi0AAAAAAAAAAAAAAAAAAAAD8FmMWno38Ej9at0Sr2p1IPxRaUQzRQWg/jxZprWicdYk/gNFOfUVjmz8AACJA5gAAAEABAAAAAAD59cAAAAAAAPn1AUAAAAAAAIAAAADgV5VAAgAAAABAf0ADAFlAAAAiQAEAdfn1wAD59UAA4JVA/v////8/f0AAfQBZQAAACEABYn1orA/l7cBifWisD+XtQAAAAAAAAAAAAAAAAO4EOixBAAAMABYAAAAAAKrFDAVH7SNAGtgDZmBvzCNAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA+ADdCGF87YETQs387jHy4TRAPkv2/wmPTPO/AAAA7tNo9kEAAAAAAAAIQAAAAAAAAChAAAAA/+7TaPZBAAAAAAAACEAAAAAAAAAoQAAAAAAAABhAAAAA/wAAAChAAAAASDZr1kEAAAAAAADoPwAAAAAAAAhAAAAA/0g2a9ZBAAAAAAAA6D8AAAAAAAAIQAAAAAAAAPg/AAAA/wAAAAhAAAAAgOnrvUEAAAAAAADQPwAAAAAAAPA/AAAA/4Dp671BAAAAAAAA0D8AAAAAAADwPwAAAAAAAOA/AAAAPwAAAPA/AAAAAAAACEAAAAAAAAAIQAAAAAB+AADu76dB7rhRBfYUe0EAAACA6evNQQAAH/A/HNf9Yx42s0Juy9g0trMaQAAAbgh3bA==
    plan: '{"state":{"phase":"Progressing","step":2,"reason":"MinStepDuration","message":"At
      30% for another 2m20s: p50 latency is 47 ms against 47 ms, +0% (-8.4% to +9.1%),
      safe for the next weight under the 10% tolerance; 10,400 canary requests.","seen":2,"seenSince":"2026-01-05T10:03:35Z","warmAt":"2026-01-05T10:01:03Z","settledAt":"2026-01-05T10:03:55Z","waited":40000000000},"spec":"b847fe51ce33f873","versions":"\"v1\"
      \"v2\"","applied":true}'
    version: 1
  conditions:
  - lastTransitionTime: "2026-01-05T10:00:03Z"
    message: 'At 30% for another 2m20s: p50 latency is 47 ms against 47 ms, +0% (-8.4%
      to +9.1%), safe for the next weight under the 10% tolerance; 10,400 canary requests.'
    observedGeneration: 1
    reason: MinStepDuration
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-01-05T10:00:03Z"
    message: 'At 30% for another 2m20s: p50 latency is 47 ms against 47 ms, +0% (-8.4%
      to +9.1%), safe for the next weight under the 10% tolerance; 10,400 canary requests.'
    observedGeneration: 1
    reason: MinStepDuration
    status: "True"
    type: Reconciling
  message: 'At 30% for another 2m20s: p50 latency is 47 ms against 47 ms, +0% (-8.4%
    to +9.1%), safe for the next weight under the 10% tolerance; 10,400 canary requests.'
  metrics:
  - baseline: 0.0020000000000000005
    baselineSamples: 88720
    better: Lower
    canary: 0.0020000000000000005
    canarySamples: 13280
    effect:
      estimate: 0
      high: 0.0016673370487909156
      low: -0.001067810271053014
      tolerance: 0.01
    message: the rate of errors is 0.2% against 0.2%, +0 points (-0.11 to +0.17),
      safe for the next weight under the 1-point tolerance; 13,280 canary requests
    name: errors
    type: ErrorRate
    verdict: Pass
  - baseline: 0.046998999993749846
    baselineSamples: 61600
    better: Lower
    canary: 0.046998999993749846
    canarySamples: 10400
    effect:
      estimate: 0
      high: 0.09069897866270113
      low: -0.08353018318005649
      relative: true
      tolerance: 0.1
    message: p50 latency is 47 ms against 47 ms, +0% (-8.4% to +9.1%), safe for the
      next weight under the 10% tolerance; 10,400 canary requests
    name: p50
    type: Latency
    verdict: Pass
  - baseline: 0.9
    baselineSamples: 88720
    better: Higher
    canary: 0.9
    canarySamples: 13280
    effect:
      estimate: 0
      high: 0.008512108206477347
      low: -0.008995101579115476
      tolerance: 0.02
    message: accuracy is 90% against 90%, +0 points (-0.9 to +0.85), safe for the
      next weight under the 2-point tolerance; 13,280 canary samples
    name: accuracy
    type: Ratio
    verdict: Pass
  - baseline: 1.0030257863759167
    baselineSamples: 88720
    better: Higher
    canary: 1.0030257863759167
    canarySamples: 13280
    effect:
      estimate: 0
      high: 0
      low: 0
      tolerance: 0.1
    message: reward is 1.003 against 1.003, +0 (+0 to +0), safe for the next weight
      under the 0.1 tolerance; 13,280 canary samples
    name: reward
    type: Mean
    verdict: Pass
  - baseline: 0
    baselineSamples: 88720
    better: Lower
    canary: 0
    canarySamples: 13280
    effect:
      estimate: 0
      high: 0.013911559281911647
      low: 0
      tolerance: 0.05
    message: classes differs from the baseline in 0% of the answers (0% to 1.39%),
      safe for the next weight under the 5% tolerance; 13,280 canary samples
    name: classes
    type: Drift
    verdict: Pass
  - baseline: 1.0025833333333334e+09
    baselineSamples: 12
    better: Lower
    canary: 1.0025833333333334e+09
    canarySamples: 12
    effect:
      estimate: 0
      high: 0.07930786468044043
      low: -0.07930786468044043
      relative: true
      tolerance: 0.2
    message: memory is 1,002,583,333 against 1,002,583,333, +0% (-7.9% to +7.9%),
      safe for the next weight under the 20% tolerance; 12 canary samples
    name: memory
    type: Gauge
    verdict: Pass
  observedGeneration: 1
  observedWeight: 30
  phase: Progressing
  reason: MinStepDuration
  run:
    baseline:
      version: v1
    canary:
      version: v2
    delay: 20s
    id: 4479db346909929b
    interval: 15s
    readFrom: "2026-01-05T09:58:45.000000Z"
    readUpTo: "2026-01-05T10:04:15.000000Z"
    routes:
    - shop
    routing:
      istio:
        virtualService: shop
    service: shop
    shifts:
    - step: 1
      time: "2026-01-05T10:00:03.000000Z"
      weight: 10
    - step: 2
      time: "2026-01-05T10:03:35.000000Z"
      weight: 30
  step: 2
  timeline:
  - message: Started at 10%.
    name: Started
    next: Gavel judges for at least 3m before it goes on to 30%.
    phase: Progressing
    sequence: 1
    severity: Info
    time: "2026-01-05T10:00:03Z"
    weight: 10
  - message: 'Advanced from 10% to 30%: p50 latency is 47 ms against 47 ms, +0% (-9.5%
      to +10%), safe for the next weight under the 10% tolerance; 4,800 canary requests.'
    name: Advanced
    next: Gavel judges for at least 3m before it goes on to 70%.
    phase: Progressing
    sequence: 2
    severity: Info
    time: "2026-01-05T10:03:35Z"
    weight: 30
  verdict: Pass
  weight: 30
