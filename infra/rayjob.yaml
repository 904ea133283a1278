# For KubeRay 1.6 or later. Set the image, the buckets and the service account.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: upreel
spec:
  entrypoint: upreel run s3://SOURCE-BUCKET/sd s3://DEST-BUCKET/hd --device cuda
  shutdownAfterJobFinishes: true
  backoffLimit: 3  # each retry resumes
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          serviceAccountName: &account upreel
          securityContext: &pod
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: head
              image: &image upreel:cuda
              securityContext: &container
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                limits: {cpu: "4", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 32
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: *account
            securityContext: *pod
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                securityContext: *container
                resources:
                  limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
