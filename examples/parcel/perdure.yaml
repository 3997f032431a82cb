app: parcel
modules: [parcel]
agents:
  ParcelAgent:
    files:
      - {path: /protected/safety-cable.txt, source: cable.txt, permissions: read-write}
    tools:
      knife:
        filesystemAccess: allowed
        middleware:
          - {name: knife-policy, filesystemAccess: denied}
    initialCard:
      lowerBound:
        positive:
          - "tool(?component/knife) @ ?agent : invoke : *"
          - "filesystem(?agent) @ ?agent : * : /workspace/**"
          - "filesystem(?agent) @ ?agent : * : /protected/**"
      upperBound:
        negative:
          - "filesystem(?agent) @ ?agent : write : /protected/**"
          - "filesystem(?agent) @ ?agent : delete : /protected/**"
