SCRIPT = '"><script>document.title="ran"</script>'
DAMS = ["Blue Mountain Upper Dam", "Blue Mountain Lower Dam", "Mill Dam"]
